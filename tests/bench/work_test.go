package bench

import (
	"go/build"
	"testing"
	"time"
)

// timing makes a script for selfTimed. Only job counts.
func timing(before, job string) string {
	return before + "; start=$(date +%s%N); " + job + " >/dev/null; echo $(($(date +%s%N) - start))"
}

// BenchmarkRealWork runs a developer's usual commands in a private checkout, in place, and on the host.
// Go and npm's cache are committed, so that each contender has them among its files.
func BenchmarkRealWork(b *testing.B) {
	u := viteProject(b)
	u.Sh(`mkdir .go; tar -C ` + build.Default.GOROOT + ` --exclude=testdata --exclude=src/cmd -c bin pkg src go.env VERSION | tar -C .go -x
		cp -R ~/.npm .npm; echo .cache >>.gitignore; git add .; git commit -qm tools`)
	const scratch = `export TMPDIR=/tmp GOCACHE="$PWD/.cache" GOFLAGS=-buildvcs=false`
	const installHere = install + " --cache .npm"
	for _, job := range []struct{ name, script string }{
		{"npm-ci", timing(scratch+"; rm -rf node_modules", installHere)},
		{"vitest", timing(scratch+"; test -e node_modules/.bin/vitest || "+installHere, "node_modules/.bin/vitest run")},
		{"go-build", timing(scratch+"; rm -rf .cache", ".go/bin/go build strconv")},
	} {
		b.Run(job.name, func(b *testing.B) {
			u := u.With(b)
			once(b, func() {
				m := compare(b, 3,
					selfTimed(u, "checkout", job.script, "lazaret-launch", "shell", "--no-project-config", "--name", "work", "--branch", "--"),
					selfTimed(u, "in-place", job.script, "lazaret-launch", "shell", "--no-project-config", "--"),
					selfTimed(u, "host", job.script, "env"))
				m.ratio(b, "checkout", "host")
				m.ratio(b, "in-place", "host")
			})
		})
	}
}

// BenchmarkFirstTestResult times a new task from its launch to the end of its first Vitest run.
// On the host that takes a worktree and its packages.
func BenchmarkFirstTestResult(b *testing.B) {
	u := viteProject(b)
	const test = "node_modules/.bin/vitest run"
	script := func(name, text, cleanUp string) contender {
		return contender{name, func() time.Duration {
			defer settle(u)
			defer u.Sh(cleanUp)
			return timed(u, u.Command("sh", "-ec", text))
		}}
	}
	once(b, func() {
		compare(b, 5,
			script("task", "lazaret-launch shell --name task --task '"+test+"'; lazaret-launch wait task",
				"lazaret-launch discard --yes task 2>/dev/null"),
			script("host", "git worktree add -q --detach ../worktree; cd ../worktree; "+install+"; "+test,
				"rm -rf ../worktree; git worktree prune"),
		).ratio(b, "task", "host")
	})
}
