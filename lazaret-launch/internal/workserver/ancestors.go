package workserver

import (
	"cmp"
	"context"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/proto/keeperwork"
	"lazaret/lazaret-launch/internal/workspace/userside"
)

// AnswerDescent is all of keeperwork.AncestorsMode.
func AnswerDescent() error {
	launcher, err := helper.Channel[keeperwork.Descent, keeperwork.Ancestors](keeperwork.MaxFrame)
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

func ancestors(ctx context.Context, q keeperwork.Descent) (keeperwork.Ancestors, error) {
	hosts, err := userside.Hosts(ctx, q.Dirs, q.Project)
	if len(hosts) == 0 {
		return keeperwork.Ancestors{}, err
	}
	repo := hosts[0]
	a := keeperwork.Ancestors{Commit: cmp.Or(q.Commit, repo.Head), Changed: map[string][]string{}}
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
