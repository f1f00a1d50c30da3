// Package hostimage builds the root of image = "host": the host's own /usr, read-only, and a small generated /etc.
package hostimage

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/runtime/stage"
)

const rootName = "rootfs"

// borrowed lists what programs in /usr need from the host's /etc. None of it may hold a secret or describe the
// host's users or network, so it names parts of /etc/ssl and /etc/pki and never the whole.
var borrowed = []string{
	"alternatives", "ld.so.cache", "os-release", "debian_version", "protocols", "services", "mime.types", "inputrc",
	"terminfo", "fonts", "vim", "nanorc", "manpath.config", "magic",
	"ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates/extracted",
	"pki/ca-trust/extracted", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf", "crypto-policies/back-ends",
	"java-*/security/java.security", "java-*/security/policy", "java-*/jvm-*.cfg",
}

var generated = map[string]string{
	"passwd": "root:x:0:0:root:" + plan.Home + ":/bin/bash\n" +
		"nobody:x:65534:65534:nobody:/nonexistent:/bin/false\n",
	"group":         "root:x:0:\ntty:x:5:\nnogroup:x:65534:\n",
	"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
	"profile": "export PATH=" + plan.BinDir + ":${" + plan.LoginPath + ":-" + image.HostPath + "}\n" +
		"[ -z \"$BASH\" ] || . /etc/bash.bashrc\n",
	"bash.bashrc": `[ -z "$PS1" ] || PS1='[lazaret \h] \w\$ '` + "\n",
}

// Build assembles the root on the stage and returns its path for podman run --rootfs.
// gVisor's overlay takes the sandbox's writes, so none of them reaches it.
func Build(s *stage.Stage, volumes []plan.Mount) (string, error) {
	var errs []error
	for name, content := range generated {
		errs = append(errs, s.WriteFile(path.Join(rootName, "etc", name), []byte(content)))
	}
	for name, mode := range map[string]os.FileMode{
		plan.Home:  0o700,
		"/home":    0o755,
		"/var":     0o755,
		"/var/tmp": 0o777 | os.ModeSticky,
		"/tmp":     0o777 | os.ModeSticky,
	} {
		errs = append(errs, s.Root().MkdirAll(rootName+name, 0o755), s.Root().Chmod(rootName+name, mode))
	}
	errs = append(errs, mountHost(s, "/usr", volumes))
	for _, name := range []string{"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"} {
		if target, err := os.Readlink(name); err == nil {
			errs = append(errs, s.Root().Symlink(target, rootName+name))
		} else if _, err := os.Stat(name); err == nil {
			errs = append(errs, mountHost(s, name, volumes))
		}
	}
	for _, pattern := range borrowed {
		matches := []string{"/etc/" + pattern}
		if strings.Contains(pattern, "*") {
			matches, _ = filepath.Glob(matches[0])
		}
		for _, name := range matches {
			if source, err := filepath.EvalSymlinks(name); err == nil {
				errs = append(errs, s.Bind(source, rootName+name, true))
			}
		}
	}
	return s.Path(rootName), errors.Join(errs...)
}

// mountHost gives way to a volume at the same place.
func mountHost(s *stage.Stage, dir string, volumes []plan.Mount) error {
	if slices.ContainsFunc(volumes, func(volume plan.Mount) bool { return volume.Target == dir }) {
		return nil
	}
	source, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	return s.Add(plan.Mount{Source: source, Target: dir, ReadOnly: true})
}
