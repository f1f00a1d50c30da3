package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/secretenv"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	policy "lazaret/policy/push"
)

func pushCommand(a *app) *cobra.Command {
	var yes bool
	var request policy.Request
	cmd := &cobra.Command{
		Use:   "push NAME [REMOTE]",
		Short: "Push a sandbox's branch to one of your remotes",
		Long: "Show the remote's address, the commits, a diffstat and the risky paths, then push exactly that\n" +
			"commit with its LFS objects. No hook runs, and no submodule is pushed. REMOTE must be configured.",
		Args:              operands(1, 2),
		ValidArgsFunction: completeFirst(a.namesOf(launchreview.AboutWork)),
		RunE: func(_ *cobra.Command, args []string) error {
			request.Remote = append(args, "")[1]
			answer, err := a.askHere(launchreview.Question{Topic: launchreview.AboutPush, Names: args[:1],
				Push: request})
			if err != nil {
				return err
			}
			if err := checkForgeTool(answer.Push); err != nil {
				return err
			}
			cli.Tell(describePush(answer.Push))
			if err := cli.Confirm(yes, "Push?", "nothing was pushed"); err != nil {
				return err
			}
			return runPush(answer.Push)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "push without asking")
	cmd.Flags().StringVar(&request.Target, "as", "", "call it `BRANCH` on the remote")
	cmd.Flags().BoolVar(&request.Pull, "pr", false, "then open a pull request, with your gh or glab")
	cmd.Flags().BoolVar(&request.Force, "force", false,
		"push even if the remote loses commits that are not the agent's")
	return cmd
}

// checkForgeTool comes before the push, so that nothing is done by half.
func checkForgeTool(plan *clientkeeper.Push) error {
	tool := plan.Steps[len(plan.Steps)-1][0]
	if _, err := exec.LookPath(tool); err != nil && plan.PullRequest != nil {
		return fail.New("a pull request needs "+tool+", which is not on your PATH, so nothing was pushed",
			"install it and log in, or leave out --pr")
	}
	return nil
}

func describePush(plan *clientkeeper.Push) string {
	lines := []string{fmt.Sprintf("push %.12s to %s on %s (%s)",
		plan.Commit, plan.Branch, plan.Remote, strings.Join(plan.Addresses, ", "))}
	for _, section := range []struct {
		title string
		lines []string
	}{{"Warning:", plan.Warnings}, {"Risky paths:", plan.Risks}, {"Commits:", plan.Commits}, {"Files:", plan.Stat}} {
		if len(section.lines) > 0 {
			lines = append(lines, section.title+"\n  "+strings.Join(section.lines, "\n  "))
		}
	}
	if pr := plan.PullRequest; pr != nil {
		text := strings.ReplaceAll(strings.TrimSpace(pr.Title+"\n\n"+pr.Body), "\n", "\n  ")
		lines = append(lines, "Pull request, into "+cmp.Or(pr.Base, "the default branch")+":\n  "+text)
	}
	return strings.Join(lines, "\n")
}

// runPush lends git the terminal, on which it may ask for a password.
func runPush(plan *clientkeeper.Push) error {
	for i, argv := range plan.Steps {
		step := exec.Command(argv[0], argv[1:]...)
		step.Dir, step.Env = "/", append(os.Environ(), secretenv.Withheld()...)
		step.Stdin, step.Stdout, step.Stderr = os.Stdin, os.Stdout, os.Stderr
		err := step.Run()
		if err != nil && plan.PullRequest != nil && i == len(plan.Steps)-1 {
			return fail.New("the branch is pushed, but "+argv[0]+" opened no pull request", "its reason is above")
		}
		if _, refused := errors.AsType[*exec.ExitError](err); refused {
			return fail.New("git could not push",
				"if the remote's branch has moved, run `git fetch "+plan.Remote+"` and try again")
		} else if err != nil {
			return err
		}
	}
	return nil
}
