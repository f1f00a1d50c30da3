package main

import (
	"slices"
	"testing"
)

func TestFindBrowser(t *testing.T) {
	const url = "https://example.com/?a=$(b)"
	t.Setenv("PATH", "/nonexistent")
	for variable, want := range map[string][]string{
		"":                                 nil,
		"/bin/true":                        {"/bin/true", url},
		"absent:/bin/true --new %s --last": {"/bin/true", "--new", url, "--last"},
		"/bin/sh -c 'open %s':/bin/true":   {"/bin/true", url},
	} {
		t.Setenv("BROWSER", variable)
		opener, found := findBrowser(url, func(string) bool { return false })
		if found != (want != nil) || found && !slices.Equal(opener.Argv(), want) {
			t.Errorf("BROWSER=%s gives %q", variable, opener.Argv())
		}
	}
}
