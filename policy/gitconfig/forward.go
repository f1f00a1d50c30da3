package gitconfig

import (
	"slices"
	"strings"
)

// Forward is what a user wants of a merge that could be a fast-forward.
type Forward int

// The wishes.
const (
	MayForward Forward = iota
	OnlyForward
	NeverForward
)

// FastForward reads merge.ff, and the mergeOptions of the branch that is merged into, which outrank it.
func FastForward(config []Entry, branch string) Forward {
	options := map[string]Forward{"--ff": MayForward, "--ff-only": OnlyForward, "--no-ff": NeverForward}
	for _, option := range slices.Backward(strings.Fields(Last(config, "branch."+branch+".mergeoptions"))) {
		if wish, isWish := options[option]; isWish {
			return wish
		}
	}
	switch {
	case strings.EqualFold(Last(config, "merge.ff"), "only"):
		return OnlyForward
	case False(config, "merge.ff"):
		return NeverForward
	}
	return MayForward
}
