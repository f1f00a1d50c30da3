package bench

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"lazaret/tests/lab"
)

const (
	vite, node = lab.Cache + "/vite", lab.Cache + "/srt"
	install    = "npm ci --offline --silent --no-audit --no-fund"
)

// viteProject is a Vite and Vitest project whose set-up has run once.
func viteProject(b *testing.B) *lab.User {
	u := lab.New(b, lab.Podman4)
	u.PrependPath(node + "/bin")
	u.Config(fmt.Sprintf(`[profiles.shell]
		path = [%q]
		volumes = [{ host = %[2]q, container = %[2]q, mode = "ro" }, { host = %[3]q, container = %[3]q, mode = "ro" }]`,
		node+"/bin", node, vite))
	u.WriteFile("lazaret.toml", fmt.Sprintf(
		"[project]\nsetup = %q\nsetup_inputs = [\"package-lock.json\"]\n",
		"cp -r "+vite+"/cache ~/.npm && "+install))
	u.WriteFile("sum.test.js", "import { expect, test } from 'vitest'\ntest('sum', () => expect(1 + 1).toBe(2))\n")
	u.Sh(`cp ` + vite + `/package*.json .; cp -r ` + vite + `/cache ~/.npm; echo node_modules >.gitignore
		git init -q .; git add .; git -c user.name=Test -c user.email=test@example.com commit -qm first
		lazaret-launch trust --yes 2>/dev/null`)
	u.Launch("shell", "--branch", "--name", "first", "--", "true").Expect(0, "setting up")
	u.Launch("shell", "--branch", "--name", "check", "--", "npx", "vitest", "run").Expect(0, "1 passed")
	return u
}

// BenchmarkSecondTask measures how soon a task starts in a Vite and Vitest project whose set-up
// another task has run. The baseline is what a developer does for a second task on the host.
func BenchmarkSecondTask(b *testing.B) {
	u := viteProject(b)
	host := contender{"host", func() time.Duration {
		defer u.Sh("rm -rf ../worktree; git worktree prune; sync")
		return timed(u, u.Command("sh", "-ec", "git worktree add -q --detach ../worktree; cd ../worktree; "+install))
	}}
	once(b, func() {
		before := usedKiB(u, "")
		u.Launch("shell", "--branch", "--name", "further", "--", "true").Expect(0)
		b.ReportMetric((usedKiB(u, "")-before)/usedKiB(u, ".setup"), "disk/set-up")
		m := compare(b, 7, host, newTask(u, "second-task"), newTask(u, "no-setup", "--no-setup"))
		m.ratio(b, "second-task", "host")
		m.difference(b, "setup-added", "second-task", "no-setup")
	})
}

// newTask is a detached launch, which returns when its command has started.
func newTask(u *lab.User, name string, args ...string) contender {
	return contender{name, func() time.Duration {
		defer settle(u)
		defer u.Sh("lazaret-launch discard --yes --purge task 2>/dev/null; sync")
		argv := append([]string{"shell", "--branch", "--name", "task", "-d"}, args...)
		return timed(u, u.Command("lazaret-launch", append(argv, "--", "sleep", "inf")...))
	}}
}

func usedKiB(u *lab.User, dir string) float64 {
	used, _ := strconv.ParseFloat(u.Sh("podman unshare du -sxk ~/.local/share/lazaret/"+dir+" | cut -f1"), 64)
	return used
}

// BenchmarkTenTimesTheFiles compares a task's start after set-ups that installed 1,000 and 10,000 files.
func BenchmarkTenTimesTheFiles(b *testing.B) {
	user := lab.New(b, lab.Podman4)
	installing := func(files int) contender {
		name := fmt.Sprint("files-", files)
		u := user.In("../" + name)
		u.WriteFile("lazaret.toml", fmt.Sprintf(
			"project.setup = 'mkdir deps; cd deps; head -c %dK /dev/urandom | split -b 8K -a 4'\n", 8*files))
		u.Sh("git init -q; git add .; git commit -qm first; lazaret-launch trust --yes 2>&1")
		u.Launch("shell", "--branch", "--name", "first", "--", "true").Expect(0, "setting up")
		return newTask(u, name)
	}
	few, many := installing(1000), installing(10000)
	once(b, func() { compare(b, 7, few, many).ratio(b, "files-10000", "files-1000") })
}
