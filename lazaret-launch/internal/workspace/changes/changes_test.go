package changes

import (
	"slices"
	"testing"

	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/gittest"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

func TestMain(m *testing.M) { gittest.Isolate(m) }

func open(u *gittest.User) *hostgit.Repo {
	git, err := hostgit.New(u.Project)
	gittest.Must(u, err)
	host, err := hostgit.Open(u.Context(), git, u.Project)
	gittest.Must(u, err)
	return host
}

func TestRisksReadCommitsAndNotTheRulesInTheWorkTree(t *testing.T) {
	t.Parallel()
	u := gittest.NewUser(t, `ln -s conf .claude; touch lazaret.toml; git add .; git commit -qm base
		echo excluded >.git/info/exclude; git switch -qc work; git rm -q lazaret.toml; mkdir conf; ln -s /etc out
		touch conf/x env ignored excluded plain; git add -f .; git commit -qm work; git switch -q main
		echo plain >.gitignore; ln -s "$PWD/env" .envrc`)
	got, _, err := Risks(t.Context(), open(u), u.Dirs.Home, "main", "work", nil)
	want := []string{
		"conf/x  (reached through the symlink .claude)", "env  (reached through the symlink .envrc)",
		"excluded  (your git ignores this path)", "ignored  (your git ignores this path)",
		"lazaret.toml  (deleted: Lazaret's configuration)", "out  (symlink that leaves the project)",
	}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("%v\n%q", err, got)
	}
	if got, _, err := Risks(t.Context(), open(u), u.Dirs.Home, "", "main", nil); err != nil || len(got) != 2 {
		t.Fatalf("before a first commit: %v\n%q", err, got)
	}
}

func TestTheIndexVouchesOnlyForUntouchedFiles(t *testing.T) {
	t.Parallel()
	u := gittest.NewUser(t, `echo a | tee same '  odd
name' edited skipped; git add .; git update-index --skip-worktree skipped
		sleep 0.05; git update-index --force-write-index; cp -p edited ../time; echo b >edited; touch -r ../time edited`)
	host := open(u)
	index, err := ReadIndex(t.Context(), host.Git, host.Path("index"))
	gittest.Must(t, err)
	for name, want := range map[string]bool{"same": true, "  odd\nname": true, "edited": false} {
		stamp, err := filetree.StatPath(u.Project + "/" + name)
		if err != nil || index[name].Vouches(stamp) != want || index[name].Mode != Regular {
			t.Errorf("%q: %v, %+v", name, err, index[name])
		}
	}
	if !index["skipped"].Skipped || index["same"].Skipped {
		t.Error("the marks are wrong")
	}
}
