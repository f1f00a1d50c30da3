package review

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/policy/subpath"
)

// Selection says which of a sandbox's work is meant.
type Selection struct {
	Branch string   // one of the agent's other branches
	Only   []string // clean paths or patterns, from the top of the project
}

// IsWhole reports whether nothing is chosen.
func (s Selection) IsWhole() bool { return s.Branch == "" && len(s.Only) == 0 }

// HasBranch reports whether the agent has made a branch of this name.
func (r *Review) HasBranch(ctx context.Context, branch string) (bool, error) {
	items, err := r.Latest.Items(ctx)
	_, missing := r.choose(items, branch)
	return missing == nil, err
}

func (s Selection) covers(name string) bool {
	return len(s.Only) == 0 || slices.ContainsFunc(s.Only, func(wanted string) bool { return covers(wanted, name) })
}

// covers takes wanted as it is written, and else as a pattern for the file or for a folder above it.
func covers(wanted, name string) bool {
	if wanted == "." || subpath.Within(name, wanted) {
		return true
	}
	for ; name != "."; name = path.Dir(name) {
		if matches, _ := path.Match(wanted, name); matches { // a bad pattern matches nothing
			return true
		}
	}
	return false
}

// narrow returns the tree that has, of the changes between two others, only those that are selected.
func (r *Review) narrow(
	ctx context.Context, git hostgit.Git, repo *shadow.Repo, selection Selection, from, to string,
) (string, error) {
	whole, err := newSpan(ctx, repo, git, from, to)
	if err != nil {
		return "", err
	}
	for _, wanted := range selection.Only {
		if !slices.ContainsFunc(whole.changes, func(c changes.Change) bool { return covers(wanted, c.Path) }) {
			return "", fail.New(r.Name+" has no unmerged change to "+escape.Quote(wanted),
				"`lazaret-launch diff "+r.Name+" --stat` lists its files")
		}
	}
	kept := slices.DeleteFunc(whole.changes, func(c changes.Change) bool { return !selection.covers(c.Path) })
	return r.changedTree(ctx, git, whole.from, kept)
}

// changedTree stores the tree that some changes make of base.
func (r *Review) changedTree(ctx context.Context, git hostgit.Git, base string, list []changes.Change) (string, error) {
	dir, err := os.MkdirTemp(r.scratch, "index-")
	if err != nil {
		return "", err
	}
	git = git.Index(filepath.Join(dir, "index")).Set("core.splitIndex=false", "core.sparseCheckout=false")
	if _, err := git.Run(ctx, "read-tree", base); err != nil {
		return "", err
	}
	if _, err := git.Input(changes.IndexInfo(list)).Run(ctx, "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	return git.Line(ctx, "write-tree", "--missing-ok")
}

// squashMessage keeps the message of a single commit, and lists the subjects of several under the first.
func (r *Review) squashMessage(ctx context.Context, res *result) (string, error) {
	top := res.spans[0]
	args := slices.Concat([]string{"log", "-z", "--no-show-signature", "--no-merges", "--reverse", "--format=%B"},
		top.commitRange())
	if len(res.selection.Only) > 0 && len(top.changes) <= maxListed {
		for _, c := range top.changes {
			args = append(args, ":(literal)"+c.Path)
		}
	}
	messages, err := top.git.Fields(ctx, args...)
	switch {
	case err != nil:
		return "", err
	case len(messages) == 0:
		return "Work of " + r.Name, nil
	case len(messages) == 1:
		return messages[0], nil
	}
	var subjects []string
	for _, message := range messages {
		subject, _, _ := strings.Cut(message, "\n")
		subjects = append(subjects, subject)
	}
	return subjects[0] + "\n\n* " + strings.Join(subjects, "\n* ") + "\n", nil
}
