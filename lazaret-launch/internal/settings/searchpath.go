package settings

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/state/trust"
	"lazaret/internal/symlinks"
)

// Distrust records that sandboxes can write dirs, and leaves on PATH nothing that any sandbox could have written.
// It is the only way to do either, so PATH never trails the record.
func (r *Reader) Distrust(dirs ...string) error {
	writable := trust.Writable(r.Dirs.State)
	for _, dir := range dirs {
		if writable.Covers(dir) {
			continue
		}
		if err := writable.Put(dir, nil); err != nil {
			return err
		}
	}
	return os.Setenv("PATH", safePath(os.Getenv("PATH"), writable.Covers))
}

// safePath drops each entry of a search path in which, or on the way to which, a sandbox could plant a program.
func safePath(path string, writable func(string) bool) string {
	known := map[string]bool{} // entries share most of their way
	isWritable := func(place string) bool {
		if _, asked := known[place]; !asked {
			known[place] = writable(place)
		}
		return known[place]
	}
	kept := slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool {
		route := symlinks.Follow(dir)
		return !filepath.IsAbs(dir) || route.Err != nil || route.ThroughProc() || route.LastPassed(isWritable) != ""
	})
	return strings.Join(kept, string(filepath.ListSeparator))
}
