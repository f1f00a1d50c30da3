package guard

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/policy/gitconfig"
)

// tester is a test, or one run of a property.
type tester interface {
	Helper()
	Fatal(args ...any)
	Fatalf(format string, args ...any)
}

// world is a user's project with no sandbox: a script plays the agent. Its only payload is to touch $MARK.
type world struct {
	t                   tester
	dir, project, state string
	git                 hostgit.Git
	request             Request
	withheld            Withheld
	personal            []gitconfig.Entry
}

func TestMain(m *testing.M) {
	for _, name := range []string{"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"} {
		_ = os.Setenv(name, os.DevNull)
	}
	m.Run()
}

func newWorld(t tester, dir string) *world {
	dir, _ = filepath.EvalSymlinks(dir)
	w := &world{t: t, dir: dir, project: dir + "/p", state: dir + "/state"}
	var err error
	if w.git, err = hostgit.New(w.project); err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(w.project, 0o755); err != nil {
		t.Fatal(err)
	}
	w.request = Request{InPlace: true}
	w.sh("git init -q .")
	return w
}

const prelude = `arm() { git -C "$1" config core.fsmonitor "touch $MARK #"; }
	commit() { git -C "$1" add -A; git -C "$1" commit -q --allow-empty -m x; }
	fails() { if "$@"; then echo "should have failed: $*"; exit 1; fi; }
`

func (w *world) sh(script string) string {
	w.t.Helper()
	cmd := exec.Command("sh", "-ec", prelude+script)
	cmd.Dir = w.project
	cmd.Env = append(os.Environ(), "MARK="+w.dir+"/marker", "GIT_CEILING_DIRECTORIES="+w.dir,
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@b", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@b")
	output, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%v: %s\nin: %s", err, output, script)
	}
	return strings.TrimSpace(string(output))
}

func (w *world) parse(text string) ([]gitconfig.Entry, error) {
	return w.git.ParseConfig(context.Background(), text)
}

func (w *world) guard(id string) *Guard {
	personal := func() []gitconfig.Entry { return w.personal }
	return &Guard{StateDir: w.state, ID: id, Home: w.dir + "/home", Parse: w.parse, Personal: personal}
}

func (w *world) try(id string) (*Guard, Protection, error) {
	w.t.Helper()
	request := w.request
	request.Project, request.Withheld = w.project, func() (Withheld, error) { return w.withheld, nil }
	if repo, err := hostgit.Open(context.Background(), w.git, w.project); err == nil {
		request.Repos = []*hostgit.Repo{repo}
	}
	g := w.guard(id)
	protection, err := g.Protect(request)
	return g, protection, err
}

func (w *world) launch() (*Guard, Protection) {
	w.t.Helper()
	g, protection, err := w.try("a")
	if err != nil {
		w.t.Fatal(err)
	}
	return g, protection
}

func (w *world) scan(g *Guard) string {
	w.t.Helper()
	report, err := g.Scan()
	if err != nil {
		w.t.Fatal(err)
	}
	return strings.Join(report.Lines, "\n")
}

// session runs a script between a launch and its exit scan, and returns the report.
func (w *world) session(script string) string {
	w.t.Helper()
	g, _ := w.launch()
	w.sh(script)
	return w.scan(g)
}

func (w *world) resume() string {
	w.t.Helper()
	lines, err := Resume(w.state, func(id, _ string) *Guard { return w.guard(id) })
	if err != nil {
		w.t.Fatal(err)
	}
	return strings.Join(lines, "\n")
}

// isArmed runs git status in every directory that could matter, and reports whether that touched the marker.
func (w *world) isArmed() bool {
	w.t.Helper()
	w.sh(`rm -f $MARK; find .. -name state -prune -o -name objects -prune -o -name refs -prune -o -type d -print |
		while read -r dir; do git -C "$dir" status >/dev/null 2>&1 || true; done`)
	_, err := os.Lstat(w.dir + "/marker")
	return err == nil
}

func (w *world) expectSafe(report string) {
	w.t.Helper()
	if w.isArmed() {
		w.t.Fatalf("git status ran the sandbox's command after this report:\n%s", report)
	}
}

func (w *world) expectArmed() {
	w.t.Helper()
	if !w.isArmed() {
		w.t.Fatal("the control does not run the command")
	}
}

func expectText(t tester, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		absent, isAbsent := strings.CutPrefix(want, "!")
		if strings.Contains(text, absent) == isAbsent {
			t.Fatalf("want %q in:\n%s", want, text)
		}
	}
}

// access says what a sandbox with these mounts has at a path inside: rw, ro, view, generated, hidden or masked.
func access(p Protection, inside string) string {
	if !strings.HasPrefix(inside, "/") {
		inside = plan.Workspace + "/" + inside
	}
	if _, ok := p.Files[inside]; ok {
		return "generated"
	}
	for ; inside != "/"; inside = filepath.Dir(inside) {
		i := slices.IndexFunc(p.Mounts, func(m plan.Mount) bool { return m.Target == inside })
		switch {
		case i < 0:
		case p.Mounts[i].Source == "":
			return "masked"
		case strings.Contains(p.Mounts[i].Source, "/blank/"):
			return "hidden"
		case p.Mounts[i].View != "":
			return "view"
		case p.Mounts[i].ReadOnly:
			return "ro"
		default:
			return "rw"
		}
	}
	return "rw"
}

func expectAccess(t tester, p Protection, want string, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if got := access(p, path); got != want {
			t.Fatalf("%s is %s, want %s\n%+v", path, got, want, p.Mounts)
		}
	}
}

func isPinned(p Protection, inside string) bool {
	return slices.ContainsFunc(p.Mounts, func(m plan.Mount) bool { return m.Target == inside && !m.ReadOnly })
}
