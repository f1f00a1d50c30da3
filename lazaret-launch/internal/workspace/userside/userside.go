// Package userside opens what is the user's in a project: its repositories and its saves.
package userside

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/workspace/guard/ledger"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/identity"
	"lazaret/lazaret-launch/internal/workspace/undo"
)

// Hosts opens the repository at root and its submodules. It returns none if root is no repository.
func Hosts(ctx context.Context, d dirs.Dirs, root string) ([]*hostgit.Repo, error) {
	if _, err := os.Lstat(filepath.Join(root, ".git")); err != nil {
		return nil, nil //nolint:nilerr // no repository
	}
	if err := ledger.CheckRepository(d.State, root); err != nil {
		return nil, err
	}
	hosts, err := hostgit.OpenAll(ctx, root)
	if errors.Is(err, hostgit.ErrNoRepository) {
		return nil, nil
	}
	return hosts, err
}

// UndoProject returns the project at root with its saves. It fails with undo.ErrNoSave if none is known there.
func UndoProject(d dirs.Dirs, dataRoot, root string, hosts []*hostgit.Repo) (undo.Project, error) {
	owner, found := identity.Find(dataRoot, root)
	if !found {
		return undo.Project{}, undo.ErrNoSave
	}
	return undo.Project{
		Top: root, DataRoot: dataRoot, Store: undo.StoreOf(dataRoot, owner.Key), Hosts: hosts,
		MountPoints: ledger.MountPoints(d.State, root), Bounds: undo.DefaultBounds(),
	}, nil
}
