package placeholder

import "testing"

func TestAPlaceholderIsStableButDependsOnTheSeed(t *testing.T) {
	of := func(state, name string) string {
		seed, err := Seed(state)
		if err != nil {
			t.Fatal(err)
		}
		return Of(seed, name)
	}
	mine := t.TempDir()
	if first := of(mine, "KEY"); first != of(mine, "KEY") || first == of(mine, "OTHER") || first == of(t.TempDir(), "KEY") {
		t.Errorf("got %q", first)
	}
}

func TestOnlyTheKindOfAKeyShows(t *testing.T) {
	if known, unknown := Kind("github_pat_first"), Kind("unknown_kind"); known != "github_pat_" || unknown != "" {
		t.Errorf("got %q and %q", known, unknown)
	}
}
