package hide

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Settings are the keys of a configuration that decide what is hidden.
type Settings struct{ Hide, Reveal, Copy []string }

// Rules judge a path by its name. What a pattern of `hide` picks, nothing reveals.
type Rules struct {
	Hide   Patterns
	reveal Patterns
	copied []string
}

// Compile reads the patterns.
func (s Settings) Compile() (Rules, error) {
	hidden, err := Compile(s.Hide)
	if err != nil {
		return Rules{}, fmt.Errorf("hide: %w", err)
	}
	revealed, err := Compile(s.Reveal)
	if err != nil {
		return Rules{}, fmt.Errorf("reveal: %w", err)
	}
	return Rules{Hide: hidden, reveal: revealed, copied: s.Copy}, nil
}

// Reveals reports whether the user has given a likely secret away. In `copy` that takes the file's own name, or a
// pattern for it: the directory that it lies in is not enough, and neither is "*".
func (r Rules) Reveals(name string) bool {
	return r.reveal.Covers(name, false) || slices.ContainsFunc(r.copied, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return pattern == name || matches && strings.Trim(path.Base(pattern), "*?.") != ""
	})
}

// Suspect is the package's Suspect, less what is revealed.
func (r Rules) Suspect(name string) Likelihood {
	if likelihood := Suspect(name); likelihood != Unlikely && !r.Reveals(name) {
		return likelihood
	}
	return Unlikely
}

// Equal reports whether two settings are written alike.
func (s Settings) Equal(other Settings) bool {
	return slices.Equal(s.Hide, other.Hide) && slices.Equal(s.Reveal, other.Reveal) && slices.Equal(s.Copy, other.Copy)
}
