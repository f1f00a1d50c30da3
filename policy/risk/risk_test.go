package risk

import (
	"strings"
	"testing"
)

func why(c Change, project Project) string {
	var whys []string
	for _, finding := range Check([]Change{c}, project) {
		whys = append(whys, finding.Whys...)
	}
	return strings.Join(whys, "; ")
}

func edit(name string) Change { return Change{Path: name, Old: File, New: File} }

func TestOrdinaryChangesDoNotAsk(t *testing.T) {
	for name := range strings.FieldsSeq(`README src/main.go docs/a.b.md package.json go.mod Cargo.toml src/head.go
		.gitignore web/.gitignore .editorconfig .env.example .github/ISSUE_TEMPLATE/bug.yml .changeset/red-fox.md`) {
		for _, c := range []Change{edit(name), {Path: name, New: File}, {Path: name, Old: File}} {
			if got := why(c, Project{}); got != "" {
				t.Errorf("%+v asks: %s", c, got)
			}
		}
	}
	for _, c := range []Change{
		{Path: "lib", Old: Gitlink, New: Gitlink},
		{Path: "d/link", New: Symlink, Target: "../file"},
		{Path: "bin/head", New: Symlink, Target: "busybox"},
		{Path: "build/old", Old: File, Ignored: true},
	} {
		if got := why(c, Project{}); got != "" {
			t.Errorf("%+v asks: %s", c, got)
		}
	}
}

func TestRiskyChangesAsk(t *testing.T) {
	for c, want := range map[Change]string{
		edit(".unheard-of/mcp.json"):                            WhyDotPath,
		edit("deep/down/.new"):                                  WhyDotPath,
		edit(".gitignore/inside"):                               WhyDotPath,
		edit(".unheard-of/.gitignore"):                          WhyDotPath,
		edit(".github/ISSUE_TEMPLATE/.new"):                     WhyDotPath,
		edit("node_modules/.bin/tsc"):                           WhyDotPath,
		edit("\u200c.hidden"):                                   WhyDotPath,
		{Path: ".gitignore", New: Symlink, Target: "x"}:         WhyDotPath,
		edit("sub/.GitAttributes"):                              WhyAttributes,
		edit("RUST-TOOLCHAIN.toml"):                             WhyVersion,
		edit("ru\u017ft-toolchain"):                             WhyVersion,
		edit("mise/config.toml"):                                WhyVersion,
		edit("app/Justfile"):                                    WhyTasks,
		edit("Taskfile.yaml"):                                   WhyTasks,
		edit("eslint.config.mjs"):                               WhyEditorCode,
		edit("Lazaret.TOML"):                                    "Lazaret's configuration",
		{Path: "lazaret.toml", Old: File}:                       "deleted: Lazaret's configuration",
		{Path: "vendor", New: Gitlink}:                          WhyGitlink,
		{Path: "vendor", Old: File, New: Gitlink}:               WhyGitlink,
		{Path: "out", New: Symlink, Target: "/etc"}:             WhySymlink,
		{Path: "build/x", New: File, Ignored: true}:             WhyIgnored,
		{Path: "d/head", New: File}:                             WhyHead,
		edit("Tools/Filter"):                                    WhyNamed,
		{Path: "tools", Old: Absent, New: Symlink, Target: "x"}: WhyNamed,
	} {
		if got := why(c, Project{Named: []string{"tools/filter"}}); got != want {
			t.Errorf("%+v: got %q, want %q", c, got, want)
		}
	}
}

func TestWhatARiskySymlinkReachesAsks(t *testing.T) {
	project := Project{Links: map[string]string{
		".claude": "conf/agent", "conf/agent/hooks": "../../scripts", ".envrc": "hop", "hop": "env/dev",
		"plain": "src", ".loop": ".loop", ".out": "../elsewhere", "node_modules/.bin/cli": "../../cli.js",
	}}
	for name, link := range map[string]string{
		"conf/agent/settings.json": ".claude", "CONF/Agent/x": ".claude", "scripts/start": ".claude", "conf": ".claude",
		"hop": ".envrc", "env/dev": ".envrc",
		"conf/other": "", "env/prod": "", "src/a": "", "elsewhere": "", "cli.js": "",
	} {
		if got := strings.TrimPrefix(why(edit(name), project), "reached through the symlink "); got != link {
			t.Errorf("%s: got %q, want %q", name, got, link)
		}
	}
	both := []Change{{Path: ".new", New: Symlink, Target: "data"}, {Path: "data/x", New: File}}
	if findings := Check(both, Project{}); len(findings) != 2 {
		t.Errorf("a link of the same change counts too: %v", findings)
	}
}
