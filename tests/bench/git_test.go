package bench

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"lazaret/tests/lab"
)

// repository makes a project with this many files, twenty to a directory, and this many tags on commits of their own.
func repository(u *lab.User, files, refs int) *lab.User {
	var stream strings.Builder
	commit := func(ref string, n int) {
		fmt.Fprintf(&stream, "commit %s\ncommitter Test <test@example.com> %d +0000\ndata 0\n", ref, n+1)
	}
	commit("refs/heads/main", 0)
	for i := range files {
		content := fmt.Sprintf("file %d\n", i)
		fmt.Fprintf(&stream, "M 644 inline top%d/dir%d/file%d.txt\ndata %d\n%s", i/400, i/20, i, len(content), content)
	}
	for i := range refs {
		commit(fmt.Sprintf("refs/tags/v%d", i), i)
	}
	u = u.In(filepath.Join(u.Dir, fmt.Sprintf("files-%d-refs-%d", files, refs)))
	// Git reads a file again for as long as it is as new as the index.
	u.Sh("git init -qb main; git fast-import --quiet <" + u.WriteFile("~/stream", stream.String()) +
		"; git pack-refs --all; git reset -q --hard; sleep 1.1; git update-index -q --really-refresh --force-write-index")
	return u
}

func (m medians) difference(b *testing.B, name, of, less string) {
	m[name] = m[of] - m[less]
	b.ReportMetric(m[name].Seconds()*1000, name+"-ms")
}

// fresh times the first launch under a name, which has nothing to continue.
func fresh(u *lab.User, name string, flags ...string) contender {
	launch := command(u, name, append(append([]string{"lazaret-launch", "shell", "--name", "bench"}, flags...), "--", "true")...)
	return contender{name, func() time.Duration {
		defer u.Sh("git for-each-ref --format='delete %(refname)' refs/lazaret refs/heads/lazaret | git update-ref --stdin; rm -rf ~/.local/share/lazaret/.work; sync")
		return launch.run()
	}}
}

// BenchmarkGitSetUp measures what the workspace adds to a launch, over one in an empty directory that is no repository.
func BenchmarkGitSetUp(b *testing.B) {
	u := lab.New(b, lab.Podman4)
	small, large := repository(u, 2000, 0), repository(u, 20000, 0)
	worktree := contender{"worktree", func() time.Duration {
		defer large.Sh("rm -rf ../worktree; git worktree prune; sync")
		return timed(large, large.Command("git", "worktree", "add", "-q", "--detach", "../worktree"))
	}}
	once(b, func() {
		m := compare(b, 15, command(u, "empty", "lazaret-launch", "shell", "--", "true"), worktree,
			fresh(small, "in-place-2k"), fresh(large, "in-place-20k"), fresh(small, "branch-2k", "--branch"), fresh(large, "branch-20k", "--branch"))
		for _, name := range []string{"in-place-2k", "in-place-20k", "branch-2k", "branch-20k"} {
			m.difference(b, name+"-added", name, "empty")
		}
		m.ratio(b, "branch-20k-added", "worktree")
		m.ratio(b, "branch-20k-added", "branch-2k-added")
	})
}

func BenchmarkGitRefs(b *testing.B) {
	u := lab.New(b, lab.Podman4)
	contenders := []contender{command(u, "empty", "lazaret-launch", "shell", "--", "true")}
	for _, refs := range []int{200, 2000, 20000} {
		contenders = append(contenders, fresh(repository(u, 20, refs), "refs-"+strconv.Itoa(refs)))
	}
	once(b, func() {
		m := compare(b, 15, contenders...)
		for _, c := range contenders[1:] {
			m.difference(b, c.name+"-added", c.name, "empty")
		}
		m.ratio(b, "refs-20000-added", "refs-2000-added")
	})
}

// BenchmarkGitStatus times `git status` from inside, on 10,000 files of which one has just changed. Each sandbox runs
// it twice beforehand, and the baseline has a copy of the repository to itself, so every index is warm. A sandbox's
// figure is the median of five.
func BenchmarkGitStatus(b *testing.B) {
	u := newUser(b, lab.Podman4)
	project, copied := repository(u, 10000, 0), repository(u, 10000, 1)
	script := `cd /workspace; for i in 1 2; do git status >/dev/null; sleep 1; done
		for i in 1 2 3 4 5; do
			echo $i >>top0/dir0/file0.txt
			start=$(date +%s%N); git status --porcelain | grep -q file0; echo $(($(date +%s%N) - start))
		done >/tmp/times; sort -n /tmp/times | sed -n 3p`
	once(b, func() {
		m := compare(b, 3,
			selfTimed(project, "runsc", script, bare("-v", copied.Project+":/workspace", lab.BaseImage)...),
			selfTimed(project, "in-place", script, "lazaret-launch", "debian", "--name", "in-place", "--"),
			selfTimed(project, "branch", script, "lazaret-launch", "debian", "--name", "branch", "--branch", "--"))
		m.ratio(b, "in-place", "runsc")
		m.ratio(b, "branch", "runsc")
	})
}
