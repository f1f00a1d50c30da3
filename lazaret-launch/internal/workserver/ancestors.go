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
	a := launchwork.Ancestors{Commit: cmp.Or(q.Commit, repo.Head)}
	for _, earlier := range q.Earlier {
		if earlier == a.Commit {
			a.Found = append(a.Found, launchwork.Ancestor{Commit: earlier})
		} else if a.Commit != "" && repo.Contains(ctx, a.Commit, earlier) {
			args := []string{"diff-tree", "-r", "-z", "--name-only", "--no-renames", earlier, a.Commit}
			changed, err := repo.Fields(ctx, args...)
			if err != nil {
				return a, err
			}
			a.Found = append(a.Found, launchwork.Ancestor{Commit: earlier, Changed: changed})
		}
	}
	return a, nil
}
