package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/symlinks"
)

// Flags are the settings of one launch's command line, which lie above every layer.
type Flags struct {
	Branch      bool // a private checkout, whatever the profile says
	SharedState bool

	env     []plan.Variable // From is set for one that takes the host's value
	volumes []volume
	limits  plan.Limits
}

// AddVariable reads -e VAR[=VALUE].
func (f *Flags) AddVariable(text string) error {
	name, value, hasValue := strings.Cut(text, "=")
	if err := checkVariableName(name); err != nil {
		return fmt.Errorf("--env: %w", err)
	}
	if !utf8.ValidString(value) {
		return fail.New("--env: the value of "+name+" is not valid UTF-8", "encode it, with base64 for example")
	}
	variable := plan.Variable{Name: name, Value: value}
	if !hasValue {
		variable.From = name
	}
	f.env = slices.DeleteFunc(f.env, func(earlier plan.Variable) bool { return earlier.Name == name })
	f.env = append(f.env, variable)
	return nil
}

// AddMount reads --mount HOST:INSIDE[:ro|:rw]. A relative HOST starts at the working directory.
func (f *Flags) AddMount(text, home string) error {
	parts := strings.Split(text, ":")
	mode := "ro"
	if len(parts) == 3 {
		mode = parts[2]
	}
	if len(parts) < 2 || len(parts) > 3 || parts[0] == "" || mode != "ro" && mode != "rw" {
		return fail.New("--mount: "+escape.Quote(text)+" is not HOST:INSIDE[:ro|:rw]",
			"write, for example, --mount ~/notes:/notes; it is read-only unless it ends in :rw")
	}
	host := parts[0]
	if host == "~" || strings.HasPrefix(host, "~/") {
		host = home + host[1:]
	}
	if !filepath.IsAbs(host) {
		here, err := filepath.Abs(".")
		if err != nil {
			return err
		}
		host = symlinks.Follow(here).End + "/" + host // not cleaned: ".." after a symlink is the kernel's to resolve
	}
	inside, err := parseTarget(parts[1])
	if err != nil {
		return fmt.Errorf("--mount: %w", err)
	}
	f.volumes = append(f.volumes,
		volume{host: setting{text: host}, container: setting{text: inside}, readOnly: mode == "ro"})
	return nil
}

// SetMemory reads --memory SIZE.
func (f *Flags) SetMemory(text string) (err error) {
	if f.limits.Memory, err = parseMemory(text); err != nil {
		return fmt.Errorf("--memory: %w", err)
	}
	return nil
}

// SetCPUs reads --cpus N.
func (f *Flags) SetCPUs(text string) (err error) {
	if f.limits.CPUs, err = parseCPUs(text); err != nil {
		return fmt.Errorf("--cpus: %w", err)
	}
	return nil
}

// variables leaves out those that name a variable that the host lacks.
func (f Flags) variables(h Host) []plan.Variable {
	var env []plan.Variable
	for _, v := range f.env {
		set := true
		if v.From != "" {
			v.Value, set = h.LookupEnv(v.From)
		}
		if set {
			env = append(env, v)
		}
	}
	return env
}

// applyFlags makes room in p for the command line's settings, and returns what the user should hear of that.
func (p *profile) applyFlags(h Host) (warnings []string) {
	for _, v := range h.Flags.env {
		if _, set := h.LookupEnv(v.From); v.From != "" && !set {
			warnings = append(warnings,
				fmt.Sprintf("-e %s has no effect, because the host has no such variable", v.Name))
			continue
		}
		if _, isSecret := p.secrets[v.Name]; isSecret {
			warnings = append(warnings,
				fmt.Sprintf("-e lets the sandbox read %s; without it, the value stays on the host", v.Name))
		}
		delete(p.env, v.Name)
		delete(p.secrets, v.Name)
	}
	p.volumes = slices.DeleteFunc(slices.Clone(p.volumes), func(configured volume) bool {
		return slices.ContainsFunc(h.Flags.volumes, func(v volume) bool {
			return v.container.text == configured.container.text
		})
	})
	p.volumes = append(p.volumes, h.Flags.volumes...)
	p.limits.Memory = cmp.Or(h.Flags.limits.Memory, p.limits.Memory)
	p.limits.CPUs = cmp.Or(h.Flags.limits.CPUs, p.limits.CPUs)
	return warnings
}
