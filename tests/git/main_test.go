// Package git tests the Git Shadow, both workspace modes, and diff, merge and discard, in real sandboxes.
package git

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"lazaret/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// mode is the launcher's flags for a workspace mode.
type mode []string

var (
	inPlace = mode{}
	private = mode{"--branch"}
)

func (m mode) private() bool { return len(m) > 0 }

// dev is a user with a git identity and one sandbox name. Tests run in parallel, so names are unique.
type dev struct {
	*lab.User
	mode   mode
	name   string
	branch string
}

var names atomic.Int32

func newDev(t testing.TB, m mode) *dev { return newDevOn(t, lab.Podman4, m) }

func newDevOn(t testing.TB, variant lab.Variant, m mode) *dev {
	d := &dev{User: lab.New(t, variant), mode: m}
	d.rename(fmt.Sprintf("a%d", names.Add(1)))
	d.WriteFile("~/.gitconfig", "[user]\nname = Dev\nemail = dev@example.test\n[init]\ndefaultBranch = main\n"+
		"[protocol \"file\"]\nallow = always\n[advice]\ndetachedHead = false\n")
	return d
}

func (d *dev) rename(name string) { d.name, d.branch = name, "lazaret/agent-"+name }

// as returns the same user with another sandbox name and mode.
func (d *dev) as(suffix string, m mode) *dev {
	other := *d
	other.mode = m
	other.rename(d.name + suffix)
	return &other
}

// in returns the same user in another directory.
func (d *dev) in(dir string) *dev {
	other := *d
	other.User = d.In(dir)
	return &other
}

func bothModes(t *testing.T, test func(t *testing.T, d *dev)) {
	t.Parallel()
	for name, m := range map[string]mode{"in-place": inPlace, "branch": private} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newDev(t, m))
		})
	}
}

// history makes three commits on main, a side branch and two tags.
const history = `git init -q $INIT .
	mkdir -p src docs; echo one >a.txt; echo src >src/s.txt; echo docs >docs/d.txt; echo .env >.gitignore
	git add .; git commit -qm one; git tag v1
	git switch -qc side; echo side >side.txt; git add .; git commit -qm side; git switch -q main
	echo two >b.txt; git add .; git commit -qm two; git tag -a v2 -m v2
	echo three >c.txt; git add .; git commit -qm three
`

func (d *dev) args(rest ...string) []string {
	return append(append([]string{"shell", "--name", d.name}, d.mode...), rest...)
}

// inside runs a script in a new sandbox, and expects it to succeed.
func (d *dev) inside(script string) lab.Result {
	d.T.Helper()
	return d.Launch(d.args("--", "sh", "-ec", prelude+script)...).Expect(0)
}

// prelude: under sh -e, "! command" never ends a script, and a silent failure does not say where it was.
const prelude = `fails() { if "$@"; then echo "should have failed: $*" >&2; exit 99; fi; }
	is() { [ "$1" = "$2" ] || { echo "got '$1', want '$2'" >&2; exit 98; }; }
	clean() { is "$(git status --porcelain 2>&1)" ""; }
	commit() { echo "$1" >"$1.txt"; git add "$1.txt"; git commit -qm "$1"; }
`

func (d *dev) host(script string) string {
	d.T.Helper()
	return d.Sh(prelude + script)
}

func (d *dev) start() {
	d.T.Helper()
	d.Launch(d.args("-d", "--", "sleep", "infinity")...).Expect(0)
}

func (d *dev) exec(script string) lab.Result {
	d.T.Helper()
	return d.Launch("exec", d.name, "--", "sh", "-ec", prelude+script).Expect(0)
}

func (d *dev) stop() lab.Result {
	d.T.Helper()
	return d.Launch("stop", d.name).Expect(0)
}

func (d *dev) verb(verb string, flags ...string) lab.Result {
	d.T.Helper()
	return d.Launch(append([]string{verb, d.name}, flags...)...)
}

func (d *dev) subject(rev string) string {
	return strings.TrimSpace(d.Run("git", "log", "-1", "--format=%s", rev, "--").Stdout)
}

func (d *dev) expectSubject(rev, want string) {
	d.T.Helper()
	if got := d.subject(rev); got != want {
		d.T.Fatalf("%s is at %q, want %q\n%s", rev, got, want, d.Sh("git for-each-ref"))
	}
}

func (d *dev) awaitSubject(rev, want string) {
	d.T.Helper()
	lab.Eventually(d.T, rev+" to reach "+want, func() bool { return d.subject(rev) == want })
}

func (d *dev) remote(branch string) string { return "refs/remotes/lazaret/" + d.name + "/" + branch }

// hostState prints all of the user's repository that a sandbox must leave alone.
const hostState = `git for-each-ref | grep -v 'refs/\(heads/\|remotes/\)\?lazaret/' || true
	git symbolic-ref -q HEAD || true; git rev-parse -q --verify HEAD || true; git stash list
	for f in index config shallow; do sha256sum "$(git rev-parse --git-path $f)" 2>&1 || true; done
	find "$(git rev-parse --git-common-dir)/hooks" -type f -exec sha256sum {} + 2>&1 | sort
`

const hostFiles = `find . -path ./.git -prune -o -name .bare -prune -o -printf '%p %y %m %U %l\n' | sort
	find . -path ./.git -prune -o -name .bare -prune -o -type f -exec sha256sum {} + | sort
`

// watch notes the user's repository, and returns a check that it is the same and sound.
// With a private checkout, the user's files count too.
func (d *dev) watch() (check func()) {
	d.T.Helper()
	script := hostState
	if d.mode.private() {
		script += hostFiles
	}
	before := d.Sh(script)
	return func() {
		d.T.Helper()
		if after := d.Sh(script); after != before {
			d.T.Fatalf("the user's repository changed\ngone:\n%snew:\n%s", without(before, after), without(after, before))
		}
		d.fsck()
	}
}

func (d *dev) fsck() {
	d.T.Helper()
	result := d.Run("git", "fsck", "--full", "--strict", "--no-dangling", "--no-progress").Expect(0)
	for line := range strings.Lines(result.Stdout + result.Stderr) {
		if !strings.HasPrefix(line, "notice: ") { // an unborn branch
			d.T.Fatalf("git fsck: %s", result)
		}
	}
	if litter := d.Sh(`find "$(git rev-parse --git-common-dir)" -name 'tmp_*' -o -name '*.lock'`); litter != "" {
		d.T.Fatalf("left in the repository: %s", litter)
	}
}

func lacks(t testing.TB, result lab.Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(result.Stdout+result.Stderr, text) {
			t.Fatalf("%q should not appear in %s", text, result)
		}
	}
}

// without returns the lines of a that b lacks.
func without(a, b string) string {
	var lines strings.Builder
	for line := range strings.Lines(a) {
		if !strings.Contains(b, line) {
			lines.WriteString(line)
		}
	}
	return lines.String()
}
