package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lazaret/internal/fail"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/remembered"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/policy/egress"
)

func forgetCommand(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "forget PROFILE NAME... | PROFILE --all",
		Short: "Take back names that you told the approver to remember",
		Long: "Take back names that you told the approver to remember for a profile. NAME:PORT takes back one port,\n" +
			"and a bare NAME all of them. `lazaret-launch check PROFILE` lists what is remembered.",
		ValidArgsFunction: a.completeRemembered,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || all == (len(args) > 1) {
				return fail.New("give a profile, and either names or --all",
					"lazaret-launch check PROFILE lists the remembered names")
			}
			_, err := egress.ParseDomains(args[1:])
			return err
		},
		RunE: func(_ *cobra.Command, args []string) error { return a.forget(args[0], args[1:]) },
	}
	cmd.Flags().BoolVar(&all, "all", false, "take back every name of the profile")
	return cmd
}

// forget takes no names to mean all. It reads no configuration, so it works for a profile that has since been removed.
func (a *app) forget(profile string, names []string) error {
	unwanted, err := egress.ParseDomains(names)
	if err != nil {
		return err
	}
	matched := make([]bool, len(unwanted))
	forgotten, err := remembered.Forget(a.Dirs.State, profile, func(d egress.Domain) bool {
		match := len(unwanted) == 0
		for i, u := range unwanted {
			if u.Name == d.Name && !u.Wildcard && (u.Port == 0 || egress.DomainFor(u.Name, u.Port) == d) {
				match, matched[i] = true, true
			}
		}
		return match
	})
	if err != nil {
		return err
	}
	if len(forgotten) > 0 {
		cli.Tell(fmt.Sprintf("%s no longer allows %s", profile, strings.Join(forgotten, ", ")))
		usesProfile := func(m manifest.Manifest) bool { return m.Profile == profile }
		if slices.ContainsFunc(manifest.List(a.Dirs.Run), usesProfile) {
			cli.Tell("sandboxes that are running keep what they were allowed until they end")
		}
	} else if len(unwanted) == 0 {
		cli.Tell("nothing is remembered for " + profile)
	}
	var errs []error
	for i, name := range names {
		if !matched[i] {
			errs = append(errs, fmt.Errorf("%s is not remembered for %s", name, profile))
		}
	}
	return fail.Hint(errors.Join(errs...), "lazaret-launch check "+profile+" shows where each allowed name comes from")
}

func (a *app) completeRemembered(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return remembered.Profiles(a.Dirs.State), cobra.ShellCompDirectiveNoFileComp
	}
	names, _ := remembered.List(a.Dirs.State, args[0]) // nothing to offer
	return names, cobra.ShellCompDirectiveNoFileComp
}
