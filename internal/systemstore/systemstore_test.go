package systemstore

import (
	"os"
	"testing"
)

func TestOnlyTheLatestBundleStays(t *testing.T) {
	store := t.TempDir() + "/store"
	if err := os.WriteFile(store, []byte("system\n"+begin+"earlier\n"+end+"added by the user\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ bundle, want string }{
		{"latest\n", "system\nadded by the user\n" + begin + "latest\n" + end},
		{"", "system\nadded by the user\n"},
	} {
		put([]string{store + ".absent", store}, []byte(c.bundle))
		if got, _ := os.ReadFile(store); string(got) != c.want {
			t.Errorf("got %q", got)
		}
	}
}
