package keeper

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/image/hostimage"
	"lazaret/lazaret-launch/internal/runtime/stage"
	"lazaret/policy/egress"
)

const terminfoDir = "terminfo"

// dockerMark is how the scripts of images and dev containers tell that they run in a container.
const dockerMark = "/.dockerenv"

// restorePath gives a login shell, in which agents run their commands, the PATH that /etc/profile has just reset.
const restorePath = "PATH=" + plan.BinDir + ":${" + plan.LoginPath + ":-$PATH}\n"

// addBasics adds what every sandbox has. If its image is the host's, it returns the path of the root that it made.
func addBasics(l launch, s *stage.Stage, env *environment) (rootfs string, err error) {
	env.set("HOME", plan.Home)
	env.set("LAZARET_SANDBOX", l.name)
	env.set("TERMINFO", plan.RunDir+"/"+terminfoDir)
	env.set("BROWSER", plan.BinDir+"/xdg-open")
	if !l.plan.Branch { // the host's edits raise no inotify events inside
		env.set("CHOKIDAR_USEPOLLING", "true")
		env.set("WATCHPACK_POLLING", "true")
	}
	if l.plan.Image == plan.HostImage {
		if rootfs, err = hostimage.Build(s, l.plan.Volumes); err != nil {
			return "", err
		}
		env.set("PATH", image.HostPath)
	}
	errs := []error{addClient(l, s), addHostNames(l, s), addTimeZone(s, env), addEverydayTools(l.plan, s, env)}
	if l.plan.OwnsPath() {
		errs = append(errs, s.AddFile(plan.LoginPathScript, []byte(restorePath)))
	}
	if t := l.plan.Toolchain; t != nil && t.Devcontainer != "" {
		errs = append(errs, s.AddFile(dockerMark, nil))
	}
	for _, file := range l.plan.Files {
		errs = append(errs, s.Share(file.Name, []byte(file.Content)))
	}
	for _, volume := range l.plan.Volumes {
		errs = append(errs, addMount(s, volume, func(string) {}))
	}
	return rootfs, errors.Join(errs...)
}

// clientProgram is lazaret-escalate, which is also every container's init.
func clientProgram(l launch) (string, error) {
	client, err := l.dirs.Binary("lazaret-escalate")
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(client)
}

func addClient(l launch, s *stage.Stage) error {
	client, err := clientProgram(l)
	if err != nil {
		return err
	}
	return errors.Join(
		s.Add(plan.Mount{Source: client, Target: plan.ClientPath, ReadOnly: true}),
		s.ShareLink("bin/lazaret-escalate", plan.ClientPath),
		s.ShareLink("bin/xdg-open", plan.ClientPath),
	)
}

// addHostNames gives way to a volume at the place of either file.
func addHostNames(l launch, s *stage.Stage) error {
	var further string
	if l.plan.Toolchain != nil {
		further = l.plan.Toolchain.Hosts
	}
	var errs []error
	for target, text := range map[string]string{
		"/etc/hosts":    hostsFile(l, further),
		"/etc/hostname": l.hostname() + "\n",
	} {
		if !slices.ContainsFunc(l.plan.Volumes, func(volume plan.Mount) bool { return volume.Target == target }) {
			errs = append(errs, s.AddEditableFile(target, []byte(text)))
		}
	}
	return errors.Join(errs...)
}

// hostsFile is the same for a sandbox and its services, but for the further lines, which come first.
func hostsFile(l launch, further string) string {
	text := strings.ReplaceAll(further, plan.SandboxAddress+" ", egress.Peer4(0).String()+" ")
	text += "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"
	// Where no identity is set, as in a repository that a test makes, git commits only if the host has a domain.
	text += "127.0.0.1 " + l.hostname() + ".localhost " + l.hostname() + "\n"
	for index, service := range l.serviceSpecs {
		if !service.Offline {
			text += egress.Peer4(1+index).String() + " " + strings.Join(service.Names(), " ") + "\n"
		}
	}
	return text
}

// addTimeZone prefers the zone's name, which is all that some runtimes understand.
func addTimeZone(s *stage.Stage, env *environment) error {
	zone, err := os.ReadFile("/etc/localtime")
	if err != nil {
		return nil //nolint:nilerr // no zone, so UTC
	}
	target, _ := os.Readlink("/etc/localtime")
	if _, name, ok := strings.Cut(target, "zoneinfo/"); ok {
		env.set("TZ", name)
	} else {
		env.set("TZ", ":"+plan.RunDir+"/localtime")
	}
	return s.Share("localtime", zone)
}
