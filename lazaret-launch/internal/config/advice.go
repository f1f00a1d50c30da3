package config

import (
	"fmt"
	"io/fs"
	"os"

	"lazaret/internal/plan"
	"lazaret/policy/egress"
	"lazaret/policy/subpath"
)

// Advice lists settings that are valid but probably do not do what was meant. Only check prints it.
func Advice(p plan.Plan) []string {
	advice := egress.Warnings(p.Egress.DefaultAllow, p.Egress.DefaultDeny)
	add := func(key, text string) {
		advice = append(advice, fmt.Sprintf("profiles.%s.%s: %s", p.Profile, key, text))
	}
	for _, warning := range egress.Warnings(p.Egress.Allow, p.Egress.DefaultDeny) {
		add("allow_egress", warning)
	}
	for _, warning := range egress.PortWarnings(p.Egress.AllowPorts, p.Egress.DefaultDeny) {
		add("allow_egress", warning)
	}
	if subpath.Within("/usr", p.Persistent...) && !subpath.Within("/var/lib/dpkg", p.Persistent...) {
		add("persistent_dirs",
			`/usr is kept but dpkg's database is not, so apt will forget what it installed; add "/var" and "/etc"`)
	}
	if p.Egress.Mode == egress.None && len(p.Egress.Allow)+len(p.Egress.AllowPorts)+len(p.Egress.Secrets) > 0 {
		add("egress", `"none" allows nothing, so allow_egress and secrets have no effect`)
	}
	for _, v := range p.Volumes {
		if v.Relabel != "" {
			add("volumes",
				v.Relabel+" has no effect: a sandbox runs without an SELinux label, so no file needs a new one")
		}
		if advice := volumeAdvice(v); advice != "" {
			add("volumes", advice)
		}
	}
	return advice
}

// volumeAdvice says what the guard cannot prevent in a writable volume that is a repository, or holds some.
func volumeAdvice(v plan.Mount) string {
	if v.ReadOnly || v.Source == "" {
		return ""
	}
	for _, pattern := range []string{".git", "HEAD", "*/.git", "*/HEAD"} {
		if found, _ := fs.Glob(os.DirFS(v.Source), pattern); len(found) > 0 {
			return v.Source + " holds a git repository. Its config and hooks are read-only, and the rest is disarmed " +
				"at exit; but the sandbox can rewrite or delete its history, refs and files, and until it exits " +
				`it can make your git run its commands there. mode = "ro" prevents that`
		}
	}
	return ""
}
