package protect

import "testing"

func TestWhy(t *testing.T) {
	for name, want := range map[string]bool{
		".envrc": true, "deep/down/.ENVRC": true, "a.code-workspace": true, ".claude/settings.local.json": true,
		".github/workflows/ci.yml": true, "vendor/x/.github/workflows/ci.yml": false, ".claude/notes.md": false,
		"node_modules/x/.envrc": false, "src/main.go": false, "envrc": false,
	} {
		if got := Why(name); (got != "") != want {
			t.Errorf("%s: got %q", name, got)
		}
	}
	if WhyLink(".claude") != Why(".claude/hooks/x") {
		t.Error("a symlink can stand in for a directory of settings")
	}
}

func TestEscapes(t *testing.T) {
	for link, want := range map[[2]string]bool{
		{"a", "b"}: false, {"d/a", "../b"}: false, {"d/a", "./../e/b"}: false,
		{"a", "../b"}: true, {"a", "/etc"}: true, {"d/a", "link/../b"}: true, {"a", ".GIT/hooks"}: true,
	} {
		if Escapes(link[0], link[1]) != want {
			t.Errorf("%s -> %s: want %v", link[0], link[1], want)
		}
	}
}
