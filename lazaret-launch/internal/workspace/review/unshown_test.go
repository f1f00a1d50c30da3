package review

import (
	"strings"
	"testing"

	"lazaret/lazaret-launch/internal/workspace/gittest"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/policy/risk"
)

func TestWhatCannotBeShownAsks(t *testing.T) {
	u := newUser(t, "commit build")
	u.agent(shadow.Checkout, `printf '\211PNG\0' >logo.png; git add .; git commit -qm logo`)
	gittest.Must(t, u.merge(errRefused))
	u.agent(shadow.Checkout, `printf '# \0\nhidden\n' >>build.txt; printf '\0' | tee tool.bin >new.py; chmod +x tool.bin
		yes | head -c 34000000 >long.txt; git add .; git commit -qm tidy`)
	u.says(u.diff(), "build.txt  ("+risk.WhyTurnsBinary, "tool.bin  ("+risk.WhyBinaryProgram,
		"new.py  ("+risk.WhyBinary, "long.txt  ("+risk.WhyTooLarge, "Binary files /dev/null and b/long.txt")
	u.fails(u.merge(errRefused), errRefused.Error())
}

func TestWhatOnlyTheCommitsInBetweenHoldIsNamed(t *testing.T) {
	u := newUser(t, "commit back; commit theirs")
	u.agent(shadow.Checkout, `commit once; echo 1 | tee draft twice back.txt; git add .; git commit -qm one
		git rm -q draft; echo 2 >twice; git checkout -q HEAD~ back.txt; git commit -qam two`)
	u.Sh("commit mine")
	_, past, _ := strings.Cut(u.diff(), "== Only in the commits in between")
	u.says(past, "draft  (added, and removed again", "twice  (an earlier version", "back.txt  (changed on the way")
	u.lacks(past, "once", "mine", "theirs")
	gittest.Must(t, u.merge(errRefused))
	gittest.Says(t, u.told, "draft  (added")

	u.agent(shadow.Checkout, `git checkout -qb side; commit side; git checkout -q -; commit trunk
		git merge -q --no-commit side; echo secret >ignored; git add -f ignored; git commit -qm join
		git rm -q --cached ignored; git commit -qm tidy`)
	u.says(u.diff(), "ignored  ("+risk.WhyIgnored+"; only in the commits in between")
	u.fails(u.merge(errRefused), errRefused.Error())
}

func TestNoFileStallsADiffAndACacheIsNotNews(t *testing.T) {
	const caches = `mkdir -p .pytest_cache src/__pycache__; echo '*' >.pytest_cache/.gitignore
		printf '\0' | tee .pytest_cache/nodeids >src/__pycache__/a.pyc; echo 1 >src/kept.txt`
	for _, mode := range []shadow.Mode{shadow.Checkout, shadow.InPlace} {
		t.Run(string(mode), func(t *testing.T) {
			u := newUser(t, "commit grown; mkdir src; commit src/kept")
			u.agent(mode, caches+"; truncate -s 1T big grown.txt")
			shown := u.diff()
			u.says(shown, "big  ("+risk.WhyTooLarge, "grown.txt  ("+risk.WhyTooLarge, "+1")
			u.lacks(shown, "cache")
		})
	}
}
