package changes

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/policy/attributes"
)

// maxLookBack bounds the commits of the user's among which a squash is looked for, once later ones conflict with it.
const maxLookBack = 50

// Outlook is what merging a commit into the user's HEAD would come to.
type Outlook struct {
	// Absorbed says that it changes something, and that HEAD has got all of that in another way, as by a squash.
	Absorbed  bool
	Conflicts bool
}

// Outlooks leaves nothing in the repository. Where git cannot tell, as before 2.39, the outlook is the zero value.
func Outlooks(ctx context.Context, host *hostgit.Repo, tips []string) map[string]Outlook {
	outlooks := map[string]Outlook{}
	if len(tips) == 0 || host.Head == "" {
		return outlooks
	}
	scratch, err := os.MkdirTemp("", "lazaret-merge-")
	if err != nil {
		return outlooks
	}
	defer os.RemoveAll(scratch)
	git := host.Apart(host.Git, scratch).WithoutPrograms(host.Config)
	headTree, _ := host.Line(ctx, "rev-parse", host.Head+"^{tree}")
	var clashing []string
	for i, merge := range mergeAll(ctx, git, tips, host.Head) {
		tip := tips[i]
		switch {
		case merge.clean:
			outlooks[tip] = Outlook{Absorbed: merge.tree == headTree && changesAnything(ctx, host, tip)}
		case wasAbsorbed(ctx, git, host.Head, tip):
			outlooks[tip] = Outlook{Absorbed: true}
		default:
			outlooks[tip], clashing = Outlook{Conflicts: true}, append(clashing, tip)
		}
	}
	// The user's attributes may settle a conflict. They have no say above, since merge=ours drops a change.
	if dir := filepath.Join(scratch, "attributes"); len(clashing) > 0 && writeHeadAttributes(ctx, host, dir) {
		for i, merge := range mergeAll(ctx, git.In(dir), clashing, host.Head) {
			outlooks[clashing[i]] = Outlook{Conflicts: !merge.clean}
		}
	}
	return outlooks
}

type merged struct {
	clean bool
	tree  string
}

// mergeAll merges other with each of commits, in one process. It returns none if that fails.
func mergeAll(ctx context.Context, git hostgit.Git, commits []string, other string) []merged {
	var input strings.Builder
	for _, commit := range commits {
		input.WriteString(other + " " + commit + "\n")
	}
	output, err := git.Input(input.String()).Run(ctx,
		"merge-tree", "--stdin", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories")
	var all []merged
	for record := range strings.SplitSeq(output, "\x00\x00") {
		if fields := strings.Split(record, "\x00"); len(fields) >= 2 {
			all = append(all, merged{clean: fields[0] == "1", tree: fields[1]})
		}
	}
	if err != nil || len(all) != len(commits) {
		return nil
	}
	return all
}

// changesAnything tells work that HEAD has from commits that are empty, or that undo each other.
func changesAnything(ctx context.Context, host *hostgit.Repo, tip string) bool {
	_, err := host.Run(ctx, "diff-tree", "--quiet", "-r", "--ignore-submodules=none", "--merge-base", host.Head, tip)
	return hostgit.No(err)
}

// wasAbsorbed reports whether an earlier commit of the user's had all of tip.
func wasAbsorbed(ctx context.Context, git hostgit.Git, head, tip string) bool {
	args := []string{"rev-list", "--first-parent", "--no-commit-header", "--format=%H %T",
		"--max-count=" + strconv.Itoa(maxLookBack), "--skip=1", head, "^" + tip, "--"}
	listed, _ := git.Run(ctx, args...)
	var commits, trees []string
	for line := range strings.Lines(listed) {
		commit, tree, _ := strings.Cut(strings.TrimSpace(line), " ")
		commits, trees = append(commits, commit), append(trees, tree)
	}
	if len(commits) == 0 {
		return false
	}
	for i, merge := range mergeAll(ctx, git, commits, tip) {
		if merge.clean && merge.tree == trees[i] {
			return true
		}
	}
	return false
}

func writeHeadAttributes(ctx context.Context, host *hostgit.Repo, dir string) (hasAny bool) {
	tree, err := ReadTree(ctx, host.Git, host.Head)
	if err != nil || tree.WriteAttributes(ctx, host.Git, dir) != nil {
		return false
	}
	_, err = os.Stat(dir)
	return err == nil
}

// WriteAttributes makes a work tree under top that holds only the tree's attributes.
func (t Tree) WriteAttributes(ctx context.Context, git hostgit.Git, top string) error {
	texts, err := t.Texts(ctx, git, attributes.File)
	for dir, text := range texts {
		if filepath.IsLocal(dir) {
			dir = filepath.Join(top, dir)
			err = cmp.Or(err, os.MkdirAll(dir, 0o700),
				os.WriteFile(filepath.Join(dir, attributes.File), []byte(text), 0o600))
		}
	}
	return err
}
