package protect

import "testing"

func TestWhy(t *testing.T) {
	for name, want := range map[string]string{
		".envrc": shell, "deep/down/.ENVRC": shell, "a.code-workspace": editor, ".claude/settings.local.json": agent,
		".github/workflows/ci.yml": ci, "vendor/x/.github/workflows/ci.yml": "", ".claude/notes.md": "",
		"node_modules/x/.envrc": "", "src/main.go": "", "envrc": "",
	} {
		if got := Why(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	if WhyLink(".claude") != agent {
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
