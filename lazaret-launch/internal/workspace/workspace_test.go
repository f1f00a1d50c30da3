package workspace

import (
	"fmt"
	"strings"
	"testing"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/proto/keeperwork"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/workspace/gittest"
	"lazaret/lazaret-launch/internal/workspace/standing"
	policy "lazaret/policy/push"
)

func TestMain(m *testing.M) { gittest.Isolate(m) }

var (
	must = gittest.Must
	says = gittest.Says
)

// running is a Workspace whose command has started.
type running struct {
	*Workspace
	*gittest.Sandbox
	layout Layout
}

func newWorkspace(u *gittest.User, name string, branch bool) *Workspace {
	p := plan.Plan{Project: u.Project, DataRoot: u.DataRoot, Profile: "shell", Branch: branch}
	return &Workspace{Launch: keeperwork.Launch{Dirs: u.Dirs, Plan: p, ID: name + "-1", Name: name}}
}

func start(u *gittest.User, name string, branch bool) running {
	u.Helper()
	w := newWorkspace(u, name, branch)
	layout, err := w.Prepare(u.Context())
	must(u, err)
	box := gittest.NewSandbox(u.TB, layout.Mounts, layout.Files)
	_, err = w.Ready(u.Context(), box.Prefix)
	must(u, err)
	w.Watch(box.Prefix, func(string, []byte) error { return nil })
	return running{w, box, layout}
}

func (r running) finish(script string) []string {
	r.Helper()
	r.Sh(script)
	r.Finish(r.Context(), r.Prefix)
	return r.Close()
}

func TestClosingLinesNameTheNextCommand(t *testing.T) {
	t.Parallel()
	u := gittest.NewUser(t, "")
	says(t, start(u, "a", true).finish("commit one"), "1 new commit on lazaret/agent-a", "lazaret-launch merge a")
	says(t, start(u, "b", true).finish("true"), "no new commits; the checkout is kept")
	says(t, start(u, "c", false).finish("echo x >.envrc"), ".envrc", "nothing was committed")
	u.Sh("at lazaret/agent-a one; at HEAD first; test ! -e one.txt")
}

func TestClosingLinesNoticeEveryChangeThatDiffShows(t *testing.T) {
	t.Parallel()
	const project = "mkdir -p d/e .hooks; echo 1 >d/e/f; echo 1 >.hooks/pre-commit; git config core.hooksPath .hooks"
	for onHost, want := range map[string]bool{
		"true":                      false,
		"touch d/e/f":               false,
		"echo 2 >d/e/f":             true,
		"rm d/e/f":                  true,
		"chmod +x first.txt":        true,
		"echo 2 >.hooks/pre-commit": true, // the exit scan passes over what the sandbox cannot write
		"touch .hooks/pre-push":     true,
		"touch .vscode/tasks.json":  true,
	} {
		u := gittest.NewUser(t, project+"; sleep 0.05") // until then, a time stamp vouches for nothing
		r := start(u, "a", false)
		u.Sh(onHost)
		if lines := r.finish("true"); strings.Contains(fmt.Sprint(lines), "files changed") != want {
			t.Errorf("after %q the closing lines are %q", onHost, lines)
		}
	}
}

func TestCommitsOfAKilledSandboxStayInside(t *testing.T) {
	t.Parallel()
	u := gittest.NewUser(t, "")
	r := start(u, "a", true)
	r.EndWatch()
	r.Sh("commit one")
	says(t, r.Close(), "have not reached your repository yet")
	start(u, "a", true).finish("true")
	u.Sh("at lazaret/agent-a one")
}

func TestLaunchesThatAreRefused(t *testing.T) {
	t.Parallel()
	for script, c := range map[string]struct {
		branch    bool
		complaint string
	}{
		"rm -rf .git":                         {true, "needs a git repository"},
		"mv .git ../real; ln -s ../real .git": {false, "is a symlink"},
	} {
		w := newWorkspace(gittest.NewUser(t, script), "a", c.branch)
		_, err := w.Prepare(t.Context())
		says(t, []string{fmt.Sprint(err)}, c.complaint)
		w.Close()
	}
}

func TestStandings(t *testing.T) {
	t.Parallel()
	u := gittest.NewUser(t, "")
	start(u, "merged", true).finish("commit m")
	start(u, "ahead", true).finish("commit one; git switch -qc topic; commit two")
	u.Sh("git merge -q lazaret/agent-merged")
	start(u, "dirty", true).finish("mkdir d; touch d/a d/b ignored; echo >>first.txt")
	u.Sh("commit later; git update-ref refs/remotes/origin/lazaret/agent-ahead lazaret/agent-ahead")
	live := start(u, "live", true)
	defer live.Close()

	got, err := standing.Of(t.Context(), u.Dirs, u.DataRoot, u.Project, []string{"merged", "ahead", "dirty", "live", "none"})
	must(t, err)
	head, tip := u.Sh("git rev-parse HEAD"), func(name string) string { return u.Sh("git rev-parse lazaret/agent-" + name) }
	want := map[string]launchreview.Standing{
		"merged": {Behind: 1, Merged: true, Worked: true, Head: head, Tip: tip("merged")},
		"ahead":  {Commits: 2, Behind: 2, Worked: true, Head: head, Tip: tip("ahead")},
		"dirty":  {Uncommitted: 3, Behind: 1, Head: head, Tip: tip("dirty")},
		"live":   {Uncommitted: -1, Head: head, Tip: head},
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestAPushHasTheNewestCommitWhileRefsAreHeld(t *testing.T) {
	t.Parallel()
	u := gittest.NewUser(t, "git init -q --bare ../origin.git; git remote add origin ../origin.git")
	r := start(u, "a", true)
	r.Sh("commit before")
	release := r.Hold(t.Context(), r.Prefix)
	r.Sh("commit after")
	push, err := r.PlanPush(t.Context(), r.Prefix, policy.Request{})
	must(t, err)
	if u.Sh("at lazaret/agent-a before; at " + push.Commit + " after"); len(push.Warnings) > 0 {
		t.Fatal(push.Warnings)
	}
	release()
	u.Sh("commit later")
	lines, err := r.Sync(t.Context(), r.Prefix)
	must(t, err)
	says(t, lines, "1 commit behind main")
	r.finish("at main later")
	u.Sh("at lazaret/agent-a after")
}

func TestAWorktreeInsideTheProjectBecomesOneOfThePrivateDirectory(t *testing.T) {
	t.Parallel()
	u := gittest.NewUser(t, "git worktree add -q trees/topic -b topic; cd trees/topic; commit topic")
	r := start(u, "a", false)
	defer r.Close()
	if pointer := r.layout.Generated["/workspace/trees/topic/.git"]; pointer != "gitdir: /workspace/.git/worktrees/topic\n" {
		t.Fatal(pointer)
	}
	r.Sh("at worktrees/topic/HEAD topic")
}

func TestAHiddenFileStaysOutOfCommits(t *testing.T) {
	t.Parallel()
	u := gittest.NewUser(t, "commit secret; echo TOKEN=1 >.env")
	w := newWorkspace(u, "a", false)
	w.Plan.Hide = []string{"secret.txt"}
	layout, err := w.Prepare(t.Context())
	must(t, err)
	defer w.Close()
	box := gittest.NewSandbox(t, layout.Mounts, layout.Files)
	lines, err := w.readyInside(t.Context(), append(box.Prefix, "env", "GIT_DIR="+w.shadow.Dir()+"/git"))
	must(t, err)
	says(t, lines, "hidden files are tracked", "secret.txt", ".env")
	box.Sh(`echo placeholder >secret.txt; is "$(git diff --name-only)" ""`)
}
