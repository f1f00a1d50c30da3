package workverb

import (
	"context"

	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/workspace/review"
	"lazaret/lazaret-launch/internal/workspace/userside"
)

func (s scene) head(ctx context.Context, _ question) (answer, error) {
	hosts, err := userside.Hosts(ctx, s.Dirs, s.Project)
	if len(hosts) == 0 {
		return answer{}, err
	}
	return answer{Names: []string{hosts[0].Head}}, nil
}

// look opens a review for a question. It leaves the closing lines of other sandboxes for the user's own commands.
func (s scene) look(ctx context.Context, name string, use func(*review.Review) error) error {
	_, running := s.running(s.Project, name)
	r, err := review.Open(ctx, review.Subject{
		Dirs: s.Dirs, DataRoot: s.DataRoot, Project: s.Project, Name: name, Running: running,
		Inspect: s.inspect, Tell: cli.Tell,
	})
	if err != nil {
		return err
	}
	defer r.Close()
	return use(r)
}

func (s scene) summary(ctx context.Context, q question) (a answer, err error) {
	err = s.look(ctx, q.Names[0], func(r *review.Review) error {
		a.Summary, err = r.Summary(ctx)
		return err
	})
	return a, err
}

func (s scene) candidateOf(ctx context.Context, q question) (a answer, err error) {
	err = s.look(ctx, q.Names[0], func(r *review.Review) error {
		a.Candidate, _, err = r.Candidate(ctx, s.Tests.Command)
		return err
	})
	return a, err
}

func (s scene) snapshot(ctx context.Context, q question) (a answer, err error) {
	err = s.look(ctx, q.Names[0], func(r *review.Review) error {
		commit, err := r.Snapshot(ctx)
		a.Names = []string{commit}
		return err
	})
	return a, err
}
