package shadow

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"lazaret/lazaret-launch/internal/workspace/gittest"
)

// settled launches in a private checkout whose files are all older than its index, as most of a large one's are.
func settled(u *gittest.User) *session {
	s := launch(u, Checkout)
	time.Sleep(20 * time.Millisecond)
	u.Sh("touch " + s.TrustedIndex(s.Repos[0]))
	return s
}

func (s *session) expectTheWholeCount(after string) {
	s.Helper()
	got, err := s.countUncommitted(s.Context(), s.Prefix)
	must(s, err)
	whole := s.Sh("git --no-optional-locks status --porcelain --no-renames --untracked-files=all 2>/dev/null")
	if want := len(slices.Collect(strings.Lines(whole))); got != want {
		s.Fatalf("counted %d after:\n%s\nbut git status lists:\n%s", got, after, whole)
	}
}

func TestOnlyTouchedPathsAreNamedToGit(t *testing.T) {
	s := settled(newUser(t, "mkdir -p a/b gone/c; touch a/kept a/b/edited a/b/kept gone/c/f; git add .; commit second"))
	defer s.kill()
	s.Sh("echo x >a/b/edited; rm -r gone; mkdir -p new/d; touch new/d/f; git rm -q --cached first.txt")
	got, err := s.mayDiffer(s.Context(), s.gitOnFiles(s.Prefix, s.Repos[0]))
	must(t, err)
	if want := []string{"a/b/edited", "first.txt", "gone", "new"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestTheCountIsThatOfAWholeStatus(t *testing.T) {
	for name, script := range map[string]string{
		"nothing":                   "true",
		"committed":                 "commit one",
		"an older HEAD":             "git reset -q --soft HEAD~",
		"an older HEAD and index":   "git reset -q HEAD~",
		"no longer tracked":         "git rm -q --cached d/f; git commit -qm out",
		"staged only":               "git update-index --chmod=+x d/f",
		"no HEAD":                   "git checkout -q --orphan none",
		"a new mode":                "chmod +x d/f",
		"a link for a directory":    "mv d e; ln -s e d",
		"a repository of its own":   "env -u GIT_DIR -u GIT_WORK_TREE git init -q own; touch own/a own/b",
		"names that look like more": `touch -- '*' ':!d' ':(top)' -x '[d]'; echo >>d/f`,
		"no longer ignored":         "touch ignored; : >.gitignore",
		"too many to name":          fmt.Sprintf("seq %d | xargs touch", maxTouched+1),
	} {
		t.Run(name, func(t *testing.T) {
			s := settled(newUser(t, "mkdir d; echo 1 >d/f; git add .; commit second"))
			defer s.kill()
			s.Sh(script)
			s.expectTheWholeCount(script)
		})
	}
}

func TestTheCountAfterRandomWork(t *testing.T) {
	steps := []string{
		"", "git add -A", "git add -A; git commit -q --allow-empty -m x", "git reset -q main",
		"git stash -q || true", // git refuses where a file has taken a directory's place
	}
	for seed := range 12 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			s := settled(newUser(t, gittest.RandomEdits(random, 10)+"git add -A; commit second"))
			defer s.kill()
			for range 4 {
				script := gittest.RandomEdits(random, random.IntN(4)) + steps[random.IntN(len(steps))]
				s.Sh(script)
				s.expectTheWholeCount(script)
			}
		})
	}
}

func TestTheCountIncludesASubmodule(t *testing.T) {
	const project = "git init -q ../lib; (cd ../lib; commit lib); git submodule -q add ../lib lib; commit second"
	u := newUser(t, project)
	s := settled(u)
	defer s.kill()
	// Without mounts, the paths in these two files lead nowhere.
	s.Sh(`echo "gitdir: $GIT_DIR/modules/lib" >lib/.git
		echo ` + u.Project + `/.git/modules/lib/objects >$GIT_DIR/modules/lib/objects/info/alternates`)
	s.Sh("echo more >>lib/lib.txt")
	if got, err := s.countUncommitted(s.Context(), s.Prefix); got != 1 || err != nil {
		t.Fatalf("counted %d: %v", got, err)
	}
}

func TestTheCountAfterStartingOver(t *testing.T) {
	u := newUser(t, "")
	settled(u).end()
	u.Sh("commit later")
	s := launch(u, Checkout)
	defer s.kill()
	s.Sh("rm later.txt")
	s.expectTheWholeCount("the removal of a file that only the new base has")
}
