package terminal

import "strings"

// TerminfoName returns the entry's place in a terminfo directory, or "" for a name that cannot be one.
func TerminfoName(term string) string {
	if term == "" || term[0] == '.' || strings.Contains(term, "/") {
		return ""
	}
	return term[:1] + "/" + term
}
