// Package subpath says whether one clean path lies in another. It looks at the names alone.
package subpath

import (
	"slices"
	"strings"
)

// Within reports whether name is one of dirs or lies below one.
func Within(name string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		rest, ok := strings.CutPrefix(name, dir)
		return ok && (rest == "" || rest[0] == '/' || dir == "/")
	})
}

// Relative returns path as seen from dir, and whether it is dir or lies beneath it.
func Relative(path, dir string) (string, bool) {
	if path == dir {
		return ".", true
	}
	return strings.CutPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
