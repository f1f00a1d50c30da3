package hostgit

import (
	"slices"
	"strconv"
	"strings"

	"lazaret/policy/attributes"
	"lazaret/policy/gitconfig"
)

// Set overrides key=value settings.
func (g Git) Set(settings ...string) Git {
	for _, setting := range settings {
		g.options = slices.Concat(g.options, []string{"-c", setting})
	}
	return g
}

// Override is Set for a key that may hold "=", which -c does not take. It does not reach a git in a sandbox.
func (g Git) Override(key, value string) Git {
	variable := "LAZARET_SETTING_" + strconv.Itoa(len(g.options))
	g.options = slices.Concat(g.options, []string{"--config-env=" + key + "=" + variable})
	return g.Env(variable + "=" + value)
}

// WithoutFilters returns g with the named filter drivers off, so that it reads and writes files in their stored form.
func (g Git) WithoutFilters(names []string) Git {
	for _, name := range names {
		for _, key := range []string{"clean", "smudge", "process"} {
			g = g.Override("filter."+name+"."+key, "")
		}
		g = g.Override("filter."+name+".required", "false")
	}
	return g
}

// WithoutPrograms returns a git that starts none of the filters and merge drivers of config.
func (g Git) WithoutPrograms(config []gitconfig.Entry) Git {
	for _, e := range attributes.WithoutPrograms(config) {
		g = g.Override(e.Key, e.Value)
	}
	return g
}

// withoutHooks turns off the hooks that config defines. From git 2.54 they run whatever core.hooksPath says, and
// only 2.55 can turn them off by event.
func (g Git) withoutHooks(config []gitconfig.Entry) Git {
	for _, name := range configuredHooks(config) {
		g = g.Override(name+".enabled", "false")
	}
	return g
}

// configuredHooks returns "hook.NAME" for each hook that config defines.
func configuredHooks(config []gitconfig.Entry) []string {
	var names []string
	for _, e := range config {
		if name, ok := strings.CutSuffix(e.Key, ".event"); ok && strings.HasPrefix(name, "hook.") {
			names = append(names, name)
		}
	}
	return names
}
