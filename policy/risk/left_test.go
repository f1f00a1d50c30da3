package risk

import "testing"

func TestWhatCannotBeShownAsks(t *testing.T) {
	for c, want := range map[Change]string{
		{Path: "build.sh", Old: File, New: File, NewContent: Binary}:                  WhyTurnsBinary,
		{Path: "a.png", Old: File, New: File, NewContent: Binary}:                     WhyTurnsBinary,
		{Path: "a.js", Old: File, New: File, OldContent: Binary}:                      WhyWasBinary,
		{Path: "a.png", New: File, NewContent: Binary, Executable: true}:              WhyBinaryProgram,
		{Path: "conftest.py", New: File, NewContent: Binary}:                          WhyBinary,
		{Path: "a.png", New: File, NewContent: TooLarge}:                              WhyTooLarge,
		{Path: "a.txt", Old: File, New: File, OldContent: TooLarge}:                   WhyTooLarge,
		{Path: "a.PNG", New: File, NewContent: Binary}:                                "",
		{Path: "a.png", Old: File, New: File, OldContent: Binary, NewContent: Binary}: "",
		{Path: "tool", Old: File, OldContent: TooLarge}:                               "",
		{Path: "run.sh", New: File, Executable: true}:                                 "",
		{Path: "__pycache__/a.pyc", New: File, NewContent: Binary}:                    WhyBinary,
		{Path: "__pycache__/a.pyc", New: File, NewContent: Binary, Uncommitted: true}: "",
		{Path: ".ruff_cache/x", New: File}:                                            WhyDotPath,
		{Path: ".ruff_cache/x", New: File, Uncommitted: true}:                         "",
		{Path: ".ruff_cache/.envrc", New: File, Uncommitted: true}:                    shell,
	} {
		if got := why(c, Project{}); got != want {
			t.Errorf("%+v: got %q, want %q", c, got, want)
		}
	}
	late := append(make([]byte, 0, Sniffed+1), "text"...)
	for len(late) < Sniffed {
		late = append(late, '\n')
	}
	if ContentOf(2, []byte("a\x00")) != Binary || ContentOf(Sniffed+1, append(late, 0)) != Text ||
		ContentOf(MaxShown+1, nil) != TooLarge {
		t.Error("ContentOf does not judge as git does")
	}
}

func TestWhatIsLeftIsJudgedByTheSameTable(t *testing.T) {
	for name, want := range map[string]string{
		".envrc": shell, "deep/down/.ENVRC": shell, "a.code-workspace": editor, ".claude/settings.local.json": agent,
		".github/workflows/ci.yml": ci, "vendor/x/.github/workflows/ci.yml": WhyDotPath, ".claude/notes.md": WhyDotPath,
		"eslint.config.js": WhyEditorCode, "rust-toolchain.toml": WhyVersion, "src/main.go": "", ".gitignore": "",
	} {
		if got := WhyLeft(name, false); got != want || got != why(edit(name), Project{}) {
			t.Errorf("%s: got %q, want %q as in a commit", name, got, want)
		}
	}
	for name, want := range map[string]string{
		".claude/skills/site-packages/SKILL.md": agent, ".new/node_modules/x": WhyDotPath, ".new/__pycache__/x": WhyDotPath,
		".mypy_cache/.envrc": shell, "node_modules/x/.envrc": "", "node_modules/x/Makefile": "", ".coverage": "",
		".venv/lib/python3.13/site-packages/x/.npmrc": "", "a/.pytest_cache/.gitignore": "",
	} {
		if got := WhyLeft(name, false); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	if WhyLeft(".claude", true) != agent || WhyLeft(".venv", true) != WhyDotPath || WhyLeft(".venv/lib64", true) != "" {
		t.Error("a symlink can stand in for a directory, and is no cache itself")
	}
	for name, want := range map[string]string{".a/b/c": ".a/", "a/.b/.c/d": "a/.b/", "a/.b": "", "a.b/c": ""} {
		if got := DotDirectory(name); got != want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
