package workserver

import (
	"cmp"
	"context"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/proto/launchwork"
	"lazaret/lazaret-launch/internal/workspace/userside"
)

// AnswerDescent is all of launchwork.AncestorsMode.
func AnswerDescent() error {
	launcher, err := helper.Channel[launchwork.Descent, launchwork.Ancestors](launchwork.MaxFrame)
	if err != nil {
		return err
	}
	question, err := launcher.Recv()
	if err != nil {
		return err
	}
	answer, err := ancestors(context.Background(), question)
	if err != nil {
		answer.Error, answer.Hint = err.Error(), fail.HintOf(err)
	}
	return launcher.Send(answer)
}

func ancestors(ctx context.Context, q launchwork.Descent) (launchwork.Ancestors, error) {
	hosts, err := userside.Hosts(ctx, q.Dirs, q.Project)
	if len(hosts) == 0 {
		return launchwork.Ancestors{}, err
	}
	repo := hosts[0]
	a := launchwork.Ancestors{Commit: cmp.Or(q.Commit, repo.Head), Changed: map[string][]string{}}
	for _, earlier := range q.Earlier {
		if earlier == a.Commit {
			a.Changed[earlier] = nil
		} else if a.Commit != "" && repo.Contains(ctx, a.Commit, earlier) {
			args := []string{"diff-tree", "-r", "-z", "--name-only", "--no-renames", earlier, a.Commit}
			if a.Changed[earlier], err = repo.Fields(ctx, args...); err != nil {
				return a, err
			}
		}
	}
	return a, nil
}
