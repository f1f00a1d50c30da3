package main

import (
	"slices"

	"github.com/spf13/cobra"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/proto/launchreview"
)

// completeFirst completes a verb's first argument.
func completeFirst(list func() []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return list(), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeEach is for a verb that takes several names.
func completeEach(list func() []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		isGiven := func(name string) bool { return slices.Contains(args, name) }
		return slices.DeleteFunc(list(), isGiven), cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) runningNames() (names []string) {
	for _, m := range clientkeeper.Live(a.Dirs.Run) {
		names = append(names, m.Name)
	}
	return names
}

// recordedNames has those of ended sandboxes too.
func (a *app) recordedNames() (names []string) {
	records, _ := outcome.List(a.Dirs.State) // ps -a reports a damaged one
	for _, r := range a.names().OwnRecords(records) {
		if !slices.Contains(names, r.Name) {
			names = append(names, r.Name)
		}
	}
	return names
}

func (a *app) namesOf(topic launchreview.Topic) func() []string {
	return func() []string {
		answer, _ := a.askHere(launchreview.Question{Topic: topic}) // completion never fails
		return answer.Names
	}
}
