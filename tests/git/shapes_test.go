package git

import (
	"strings"
	"testing"

	"lazaret/tests/lab"
)

// everyday leaves "first" then "second" on the agent's branch, and "topic" on a branch of that name.
const everyday = `clean; mine=$(git symbolic-ref --short HEAD); is "$mine" "lazaret/agent-$LAZARET_SANDBOX"
	commit first; is "$(git log -1 --format='%an %ae')" "Dev dev@example.test"
	echo more >>first.txt; git diff | grep -q '^+more'
	git stash -qu; clean; git switch -qc topic; commit topic
	git switch -q "$mine"; git stash pop -q; git commit -qam second
	git switch -q topic; git rebase -q "$mine"; git switch -q "$mine"; clean
`

const origin = "mkdir ../origin; (cd ../origin; " + history + "git config uploadpack.allowFilter true)\n"

func TestEverydayGitOnEveryShape(t *testing.T) {
	t.Parallel()
	for _, shape := range []struct {
		name, setUp, dir, inside, host string
		newGit                         bool
	}{
		{
			name: "packed refs and a split index", setUp: origin + "git clone -q ../origin .; git gc -q; git config core.splitIndex true; git update-index --split-index",
			inside: "git checkout -q -b x origin/side; git checkout -q side; git describe origin/HEAD | grep -q v2; git checkout -q -",
		},
		{name: "linked worktree", setUp: history + "git worktree add -q ../linked side", dir: "../linked", inside: "test -f side.txt"},
		{
			name: "worktree beside its bare repository, borrowing objects", dir: "../bare",
			setUp: origin + `mkdir ../bare; cd ../bare; git clone -q --bare --shared ../origin .bare; echo 'gitdir: ./.bare' >.git
				git config core.bare false; echo .bare >>.bare/info/exclude; git reset -q --hard`,
			inside: "fails test -e .bare/config",
		},
		{name: "shallow", setUp: origin + `git clone -q --depth 1 "file://$PWD/../origin" .`, inside: `is "$(git rev-list --count HEAD)" 3`},
		{
			name:   "partial and sparse",
			setUp:  origin + `git clone -q --filter=blob:none --sparse "file://$PWD/../origin" .; git sparse-checkout set --sparse-index src; mv ../origin ../gone`,
			inside: "test -f src/s.txt; fails test -e docs", host: "git ls-tree -r $BRANCH | grep -q docs/d.txt",
		},
		{name: "SHA-256", setUp: "INIT=--object-format=sha256\n" + history},
		{name: "reftable", setUp: "INIT=--ref-format=reftable\n" + history, newGit: true, inside: "git rev-parse -q --verify side"},
		{name: "no commit yet", setUp: "git init -q"},
		{name: "detached HEAD", setUp: history + "git checkout -q v1", inside: "fails test -e b.txt"},
		{
			name: "subfolder of an oddly named project", dir: `../a b,c:d"e\f/src`, setUp: `mkdir '../a b,c:d"e\f'; cd '../a b,c:d"e\f'; ` + history,
			inside: `is "$PWD" /workspace/src; is "$(git rev-parse --show-toplevel)" /workspace`,
		},
		{
			name: "LFS",
			setUp: history + `git lfs install >/dev/null; git lfs track '*.bin' >/dev/null; echo old content >old.bin
				git add .; git commit -qm large`,
			inside: `rm old.bin; git checkout -q old.bin; is "$(cat old.bin)" "old content"
				git switch -q topic; echo new content >new.bin; git add new.bin; git commit -q --amend -m topic`,
			host: `git show $TOPIC:new.bin | grep -q '^oid sha256'; is "$(git show $TOPIC:new.bin | git lfs smudge)" "new content"`,
		},
	} {
		t.Run(shape.name, func(t *testing.T) {
			bothModes(t, func(t *testing.T, d *dev) {
				if shape.newGit {
					d.PrependPath(lab.NewGit)
				}
				d.host(shape.setUp)
				if shape.dir != "" {
					d = d.in(d.Path(shape.dir))
				}
				check := d.watch()
				result := d.inside(everyday + shape.inside)
				result.Expect(0, "new commits on "+d.branch, "lazaret-launch merge "+d.name)
				lacks(t, result, "error", "warning", "not reached", "stash")
				d.expectSubject(d.branch, "second")
				d.expectSubject(d.remote("topic"), "topic")
				d.expectSubject(d.remote("topic")+"~", "second")
				d.host(strings.NewReplacer("$BRANCH", d.branch, "$TOPIC", d.remote("topic")).Replace(shape.host))
				check()
			})
		})
	}
}
