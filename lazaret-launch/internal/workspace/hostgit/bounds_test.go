package hostgit

import (
	"testing"

	"lazaret/internal/fail"
)

// repeatedTrees makes the branches a and b. Each names a million files, with six trees of ten entries.
const repeatedTrees = `for branch in a b; do
	entry="100644 blob $(echo $branch | git hash-object -w --stdin)"
	for level in 1 2 3 4 5 6; do
		tree=$(for name in 0 1 2 3 4 5 6 7 8 9; do printf '%s\t%s\n' "$entry" $name; done | git mktree)
		entry="040000 tree $tree"
	done
	git branch $branch $(git commit-tree -p HEAD -m $branch $tree)
done`

func TestTreesThatRepeatCannotFillTheMemory(t *testing.T) {
	t.Parallel()
	u, r := openNew(t, repeatedTrees)
	git := r.Index(u.Project + "/other-index")
	git.maxMemory /= 64
	git.maxOutput /= 64
	for _, args := range [][]string{
		{"diff-tree", "-r", "--shortstat", "HEAD", "a"},
		{"merge-tree", "--write-tree", "a", "b"},
		{"read-tree", "a"},
		{"ls-tree", "-r", "a"},
	} {
		if output, err := git.Run(t.Context(), args...); fail.HintOf(err) != tooLargeHint || output != "" {
			t.Errorf("%v gave %d bytes, and the error %v", args, len(output), err)
		}
	}
	if names, err := git.Fields(t.Context(), "diff-tree", "-r", "-z", "--name-only", "a:0/0/0", "b:0/0/0"); len(names) != 1000 {
		t.Errorf("a thousand changes gave %d, and the error %v", len(names), err)
	}
}
