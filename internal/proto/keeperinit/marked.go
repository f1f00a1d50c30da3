package keeperinit

import (
	"slices"
	"strings"
)

// Resolve keeps the last entry of each name, and applies those whose names end in IfUnset or InFront.
func Resolve(env []string) []string {
	var plain, marked []string
	for i, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(env[i+1:], hasName(name)) {
			continue
		}
		if strings.HasSuffix(name, IfUnset) || strings.HasSuffix(name, InFront) {
			marked = append(marked, entry)
		} else {
			plain = append(plain, entry)
		}
	}
	for _, entry := range marked {
		name, value, _ := strings.Cut(entry, "=")
		name, mark := name[:len(name)-1], name[len(name)-1:]
		at := slices.IndexFunc(plain, hasName(name))
		if at < 0 {
			plain = append(plain, name+"="+value)
		} else if mark == InFront {
			plain[at] = name + "=" + value + " " + strings.TrimPrefix(plain[at], name+"=")
		}
	}
	return plain
}

func hasName(name string) func(entry string) bool {
	prefix := name + "="
	return func(entry string) bool { return strings.HasPrefix(entry, prefix) }
}
