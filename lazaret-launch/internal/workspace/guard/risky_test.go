package guard

import "testing"

func TestTheScanListsWhatDiffCallsRisky(t *testing.T) {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	w.sh("mkdir .old; touch .old/kept .same .npmrc Makefile; sleep 0.05")
	report := w.session(`sleep 0.05; mkdir -p .claude/skills/site-packages .few .many .ruff_cache node_modules/x
		touch .claude/skills/site-packages/SKILL.md eslint.config.js rust-toolchain.toml .few/a .same Makefile
		touch .many/1 .many/2 .many/3 .many/4 .ruff_cache/x node_modules/x/.envrc; rm .npmrc; git init -q clone`)
	expectText(t, report, "site-packages/SKILL.md", "eslint.config.js", "rust-toolchain.toml", ".few/a", ".many/  (4 files",
		".npmrc  (deleted", "!.many/1", "!.old", "!.same", "!Makefile", "!ruff_cache", "!node_modules", "!clone/.git/HEAD")
}
