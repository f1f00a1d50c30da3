package git

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// moves are what a sandbox does. # stands for a small number, so that moves meet the same names.
var moves = []string{
	"commit f#", "commit f#", "commit f#", "commit f#",
	"echo more >>a.txt; git commit -qam edit", "git commit -q --amend -m amended", "git revert --no-edit HEAD",
	"git switch -c topic#", "git switch side", "git switch main", "git checkout v1", "git switch lazaret/agent-$LAZARET_SANDBOX",
	"git branch -D main", "git branch -D side", "git branch -D topic#", "git branch -f side HEAD", "git branch -M main/#",
	"git tag -d v1 v2", "git tag -f v2", "git tag main", "git reset --hard HEAD~#", "git merge --no-edit side", "git rebase side",
	"git stash -u", "git stash pop", "git stash clear", "git worktree add /tmp/w#", "git replace -f HEAD v1", "git notes add -fm note",
	"git gc --prune=now", "git repack -ad", "git prune", "git reflog expire --expire=now --all", "git pack-refs --all",
	"git update-ref refs/lazaret/other/pins/x HEAD", "git update-ref refs/remotes/origin/main HEAD",
	"git rm -rf src", "git clean -fdx", "git read-tree --empty", "rm -rf ./*", "mv docs docs#", "ln -s /etc/passwd link#; git add .",
	"rm -rf .git/objects/*", "rm -rf .git/refs/*", "rm -f .git/packed-refs", "rm -f .git/index", "rm -rf .git", "git init",
	"echo junk >.git/HEAD", "echo junk >>.git/packed-refs", "echo junk >.git/index", "git rev-parse v1 >.git/shallow",
	"printf '%040d\\n' # >.git/refs/heads/ghost", "rm -rf .git/refs/heads; ln -s /workspace .git/refs/heads",
	"find .git/objects -type f | head -n # | xargs truncate -s 9", "rm -rf /run/lazaret/git/*",
	"find /run/lazaret/git -type f | xargs truncate -s 0", "rm .git/config; git config core.fsmonitor 'touch /tmp/marker'",
	"printf '#!/bin/sh\\nexit 1\\n' >.git/hooks/reference-transaction; chmod +x .git/hooks/*",
}

// TestRandomWorkNeverHarmsTheHost takes its seeds from LAZARET_GIT_SEEDS, such as "1 2 3".
func TestRandomWorkNeverHarmsTheHost(t *testing.T) {
	t.Parallel()
	seeds := strings.Fields(os.Getenv("LAZARET_GIT_SEEDS"))
	if len(seeds) == 0 {
		seeds = []string{"1", "2", "3"}
	}
	for _, text := range seeds {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(text, func(t *testing.T) {
			bothModes(t, func(_ *testing.T, d *dev) { randomWork(d, rand.New(rand.NewPCG(seed, uint64(len(d.mode))))) })
		})
	}
}

func randomWork(d *dev, random *rand.Rand) {
	const launches, movesEach = 3, 12
	d.host(history + `echo mine >>a.txt; git stash -q; echo staged >staged.txt; git add staged.txt
		git gc -q; echo loose | git hash-object -w --stdin`)
	objects := d.WriteFile("~/objects", d.host("git cat-file --batch-all-objects --batch-check='%(objectname)'")+"\n")
	check := d.watch()
	for launch := range launches {
		// The first commit is the control: it shows that git works at all.
		script := prelude + fmt.Sprintf("git commit -q --allow-empty -m launch%d && echo first=$(git rev-parse HEAD)\n", launch)
		for range movesEach {
			script += "(" + strings.ReplaceAll(moves[random.IntN(len(moves))], "#", strconv.Itoa(1+random.IntN(3))) + ")\n"
		}
		d.T.Log(strings.TrimPrefix(script, prelude))
		result := d.Launch(d.args("--", "sh", "-c", script+"echo finished")...).Expect(0, "finished")
		if launch == 0 && !regexp.MustCompile(`first=\w{40}`).MatchString(result.Stdout) {
			d.T.Fatalf("git does not work inside: %s", result)
		}
		check()
		if missing := d.host("git cat-file --batch-check <" + objects + " | grep missing || true"); missing != "" {
			d.T.Fatalf("the host lost objects:\n%s", missing)
		}
	}
	d.verb("discard", "--yes", "--purge").Expect(0)
	check()
	if left := d.host("git for-each-ref | grep lazaret/ || true"); left != "" {
		d.T.Fatalf("discard left refs:\n%s", left)
	}
}
