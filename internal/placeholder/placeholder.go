// Package placeholder fills in the ${kind:name:default} of a devcontainer.json.
package placeholder

import "strings"

// Replace calls value for each placeholder in text, in one pass. Those that it declines stay.
func Replace(text string, value func(kind, name, fallback string) (string, bool)) string {
	var out strings.Builder
	for {
		before, rest, opened := strings.Cut(text, "${")
		inside, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return out.String() + text
		}
		kind, argument, _ := strings.Cut(inside, ":")
		name, fallback, _ := strings.Cut(argument, ":")
		replacement, known := value(kind, name, fallback)
		if !known {
			replacement = "${" + inside + "}"
		}
		out.WriteString(before + replacement)
		text = after
	}
}
