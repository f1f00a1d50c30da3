package main

import (
	"slices"

	"github.com/spf13/cobra"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/proto/launchreview"
)

func (a *app) completeProfile(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.Profiles(), cobra.ShellCompDirectiveNoFileComp
}

// completeSandbox completes a verb's first argument.
func (a *app) completeSandbox(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	for _, m := range clientkeeper.Live(a.Dirs.Run) {
		if len(args) == 0 || cmd.Name() == "stop" && !slices.Contains(args, m.Name) {
			names = append(names, m.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeRecord completes the name of a sandbox, running or ended.
func (a *app) completeRecord(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	var names []string
	records, _ := outcome.List(a.Dirs.State) // ps -a reports a damaged one
	for _, r := range a.names().OwnRecords(records) {
		if (len(args) == 0 || cmd.Name() == "wait") && !slices.Contains(args, r.Name) &&
			!slices.Contains(names, r.Name) {
			names = append(names, r.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeFrom completes a verb's first argument.
func (a *app) completeFrom(topic launchreview.Topic) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		answer, _ := a.askHere(launchreview.Question{Topic: topic}) // completion never fails
		return answer.Names, cobra.ShellCompDirectiveNoFileComp
	}
}
