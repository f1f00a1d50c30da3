package main

import (
	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/config"
)

// settingFlags are the flags that change a profile's settings for one launch.
type settingFlags struct {
	env, mounts  []string
	memory, cpus string
	sharedState  bool
}

func (s *settingFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&s.env, "env", "e", nil, "set `VAR[=VALUE]` inside; without a value it takes the host's")
	flags.StringArrayVar(&s.mounts, "mount", nil, "mount `HOST:INSIDE[:ro|:rw]`, read-only by default")
	flags.StringVar(&s.memory, "memory", "", "limit the sandbox's memory to `SIZE`, such as 8G")
	flags.StringVar(&s.cpus, "cpus", "", "limit the sandbox to `N` CPUs")
	flags.BoolVar(&s.sharedState, "shared-state", false,
		"work in the profile's own layer, which all its sandboxes see, and not in the sandbox's")
}

func (s *settingFlags) parse(cmd *cobra.Command, home string) (parsed config.Flags, err error) {
	for _, text := range s.env {
		if err := parsed.AddVariable(text); err != nil {
			return parsed, err
		}
	}
	for _, text := range s.mounts {
		if err := parsed.AddMount(text, home); err != nil {
			return parsed, err
		}
	}
	parsed.SharedState = s.sharedState
	if cmd.Flags().Changed("memory") {
		if err := parsed.SetMemory(s.memory); err != nil {
			return parsed, err
		}
	}
	if cmd.Flags().Changed("cpus") {
		err = parsed.SetCPUs(s.cpus)
	}
	return parsed, err
}
