package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"lazaret/internal/escape"
	"lazaret/internal/plan"
	"lazaret/internal/plan/describe"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/config"
	"lazaret/lazaret-launch/internal/settings"
)

// checkFormat is the version of check's JSON.
const checkFormat = 1

func checkCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check [profile]",
		Short: "Validate the configuration and show what a launch would set up",
		Long: "Validate every layer of the configuration. With a profile, show its plan: " +
			"mounts, variables, network and host\n" +
			"command rules. Secrets are hidden. It starts nothing and needs no Podman.",
		Args:              operands(0, 1),
		ValidArgsFunction: completeFirst(a.Profiles),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.check(args, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// profileList is what check prints when no profile is named.
type profileList struct {
	Format   int         `json:"format"`
	Files    []string    `json:"config_files"`
	Profiles []plan.Plan `json:"profiles"`
}

// detail is what check prints for one profile.
type detail struct {
	Format int      `json:"format"`
	Layers []string `json:"config_files"`
	plan.Plan
}

func (a *app) check(names []string, asJSON bool) error {
	l, err := a.Load(settings.AskOrRefuse)
	if err != nil {
		return err
	}
	single := len(names) == 1
	if !single {
		names = l.Profiles()
	}
	plans := make([]plan.Plan, len(names))
	warned := map[string]bool{}
	for i, name := range names {
		p, err := l.CompletePlan(name)
		// This happens in the home directory, for example.
		if errors.As(err, &config.ProjectError{}) && !single && !asJSON && !l.Host.Project.Repo {
			cli.Tell("warning: no sandbox can start here: " + err.Error())
			_, err = fmt.Println(describeLayers(l.Files) +
				"\nThe keys and values are valid. To check volumes too, run this in a project.")
			return err
		} else if err != nil {
			return err
		}
		p.Warnings = append(append(p.Warnings, l.Warnings...), config.Advice(p)...)
		for _, warning := range p.Warnings {
			if !warned[warning] {
				warned[warning] = true
				cli.Tell("warning: " + warning)
			}
		}
		plans[i] = describe.Redacted(p)
	}
	files := append([]string{}, l.Files...)
	var out []byte
	switch {
	case asJSON && single:
		out, err = json.MarshalIndent(detail{checkFormat, files, plans[0]}, "", "  ")
	case asJSON:
		out, err = json.MarshalIndent(profileList{checkFormat, files, plans}, "", "  ")
	case single:
		out = []byte(describeLayers(files) + describe.Plan(plans[0], l.UnsetSecrets(l.Host, names[0])))
	default:
		out = []byte(describeLayers(files) + "\n" + describe.Summarize(plans) +
			"\nThe configuration is valid. For a whole plan, run: lazaret-launch check PROFILE")
	}
	if err == nil {
		_, err = fmt.Println(strings.TrimRight(string(out), "\n"))
	}
	return err
}

func describeLayers(files []string) string {
	text := "layers       built-in\n"
	for _, file := range files {
		text += "             " + escape.Text(file) + "\n"
	}
	return text
}
