package review

import (
	"context"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/policy/gitconfig"
)

// Colours holds the sequence that starts each kind of line. The zero value is plain text.
type Colours struct{ Warning, Meta, Hunk, Old, New string }

// usersGit reads the repository's config, or in a plain folder only the user's own.
func (r *Review) usersGit() (hostgit.Git, error) {
	if len(r.hosts) > 0 {
		return r.hosts[0].Git, nil
	}
	return hostgit.New(r.Project)
}

// Config returns the user's git settings, or none if they cannot be read.
func (r *Review) Config(ctx context.Context) []gitconfig.Entry {
	if len(r.hosts) > 0 {
		return r.hosts[0].Config
	}
	git, err := r.usersGit()
	if err != nil {
		return nil
	}
	config, _ := git.ReadConfig(ctx)
	return config
}

// Colours returns git's colours for a diff, with those that config sets.
func (r *Review) Colours(ctx context.Context, config []gitconfig.Entry) Colours {
	colours := Colours{Warning: "\x1b[31m", Meta: "\x1b[1m", Hunk: "\x1b[36m", Old: "\x1b[31m", New: "\x1b[32m"}
	git, err := r.usersGit()
	slots := map[string]*string{"meta": &colours.Meta, "frag": &colours.Hunk, "old": &colours.Old, "new": &colours.New}
	for slot, colour := range slots {
		if key := "color.diff." + slot; err == nil && gitconfig.Last(config, key) != "" {
			if chosen, err := git.Run(ctx, "config", "--get-color", key); err == nil {
				*colour = chosen
			}
		}
	}
	return colours
}
