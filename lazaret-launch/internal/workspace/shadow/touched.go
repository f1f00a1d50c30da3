package shadow

import (
	"context"
	"errors"
	"path"

	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/filetree"
)

var errTooManyTouched = errors.New("too many paths to name")

// touchSearch compares the time stamps of a private checkout with those that git noted as it wrote the files.
// It reads no file, and enters only the directories of the user's commit.
type touchSearch struct {
	tree     filetree.Tree
	written  map[string]changes.Indexed
	children map[string]map[string]bool // what each directory held
	touched  []string
}

// touchedPaths lists what may have been changed, made or removed since the checkout was made.
// A directory stands for all that is below it. A submodule is always listed.
func (s *Shadow) touchedPaths(ctx context.Context) ([]string, error) {
	top := s.Repos[0]
	written, err := changes.ReadIndex(ctx, top.Host.Git, s.TrustedIndex(top))
	if err != nil {
		return nil, err
	}
	tree, err := filetree.Open(s.Files())
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	search := touchSearch{tree: tree, written: written, children: map[string]map[string]bool{}}
	for name := range written {
		search.expect(name)
	}
	err = search.visit(ctx, ".")
	return search.touched, err
}

func (t *touchSearch) expect(name string) {
	dir := path.Dir(name)
	if t.children[dir] == nil {
		t.children[dir] = map[string]bool{}
		if dir != "." {
			t.expect(dir)
		}
	}
	t.children[dir][name] = true
}

func (t *touchSearch) visit(ctx context.Context, dir string) error {
	items, err := t.tree.List(dir)
	if err != nil {
		return err
	}
	missing := t.children[dir]
	for _, item := range items {
		delete(missing, item.Path)
		switch entry := t.written[item.Path]; {
		case item.Path == ".git", entry.IsBlob() && entry.Vouches(item.Stamp):
		case item.IsDir() && t.children[item.Path] != nil:
			if err := t.visit(ctx, item.Path); err != nil {
				return err
			}
		default:
			t.touched = append(t.touched, item.Path)
		}
	}
	for name := range missing {
		t.touched = append(t.touched, name)
	}
	if len(t.touched) > maxTouched {
		return errTooManyTouched
	}
	return ctx.Err()
}
