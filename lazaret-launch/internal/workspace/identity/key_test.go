package identity

import "testing"

// Stored work is found by its key, so the value itself is pinned.
func TestKey(t *testing.T) {
	if got, want := pathKey(`/home/u/a b,c:d"e\f`), "a_b_c_d_e_f-ac2354468af28114"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if pathKey("/a/project") == pathKey("/b/project") {
		t.Error("two projects of one name share a key")
	}
}
