package keeper

import (
	"context"
	"errors"
	"io/fs"

	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/persist"
)

// chore does a task that concerns what a profile has saved.
func chore(o order.Order) (answer []string, err error) {
	profile := persist.Profile{DataRoot: o.Plan.DataRoot, Name: o.Plan.Profile, Dir: o.Plan.ProfileDir, Tools: o.Tools}
	switch o.Task {
	case order.Edition:
		return []string{profile.Edition(persist.RequestFor(o.Plan, o.Image, o.ProjectKey))}, nil
	case order.Idle:
		return nil, profile.Idle(o.ProjectKey)
	case order.Touch:
		return nil, profile.Touch()
	case order.Reset:
		return nil, profile.Reset(context.Background(), o.ProjectKey)
	}
	entries, err := profile.Saved(o.ProjectKey)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		answer = append(answer, persist.Describe(entry))
	}
	return answer, err
}
