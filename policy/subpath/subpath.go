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
