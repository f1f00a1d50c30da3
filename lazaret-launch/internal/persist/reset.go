package persist

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
)

// Saved lists the entries of the profile's directory that a reset deletes: all, or with a key one project's layers.
func (p Profile) Saved(projectKey string) ([]string, error) {
	entries, err := os.ReadDir(p.Dir)
	var names []string
	for _, entry := range entries {
		if belongsTo(entry.Name(), projectKey) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func belongsTo(name, projectKey string) bool {
	return projectKey == "" || strings.HasPrefix(name, projectKey+ownerMark)
}

// Idle returns an error that names the sandboxes that stand in the way of a reset, if any do. It needs no namespace.
func (p Profile) Idle(projectKey string) error {
	leave, err := p.enter()
	if err != nil {
		return err
	}
	defer leave()
	return p.idle(projectKey)
}

func (p Profile) idle(projectKey string) error {
	// A full disk must not stand in the way of a reset.
	if err := p.checkFormat(); err != nil && !errors.Is(err, errDamagedFormat) && !errors.Is(err, unix.ENOSPC) {
		return err
	}
	doomed := func(layer string) bool { return belongsTo(layer, projectKey) }
	running := slices.DeleteFunc(p.users(), func(u user) bool {
		return projectKey != "" && !slices.ContainsFunc(u.layers, doomed)
	})
	if len(running) > 0 {
		return fail.New("the profile "+p.Name+" is in use by "+running.list(),
			"stop that first: "+running.stopCommand())
	}
	return nil
}

// Reset deletes what Saved lists, and its records.
func (p Profile) Reset(ctx context.Context, projectKey string) error {
	leave, err := p.enter()
	if err != nil {
		return err
	}
	defer leave()
	if err := p.idle(projectKey); err != nil {
		return err
	}
	if err := p.tidy(ctx, p.users()); err != nil {
		return err
	}
	doomed := []string{p.Dir}
	if projectKey != "" {
		if doomed, err = p.Saved(projectKey); err != nil {
			return err
		}
		for i, name := range doomed {
			doomed[i] = filepath.Join(p.Dir, name)
		}
	}
	// Moved aside first, so that an interrupted reset leaves no half of a layer in use. If that fails it goes in place.
	for _, path := range doomed {
		_ = os.Rename(path, p.record(fmt.Sprintf("%s.deleted-%d", filepath.Base(path), os.Getpid())))
	}
	for _, name := range p.records("") {
		if belongsTo(name, projectKey) {
			doomed = append(doomed, p.record(name))
		}
	}
	// Unlike os.RemoveAll, rm copes with a tree of any depth.
	rm := exec.CommandContext(ctx, "rm", append([]string{"-rf", "--"}, doomed...)...)
	if out, err := rm.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot delete all of %s: %w: %.1000s", p.Dir, err, out)
	}
	p.dropFrozen(p.users(), frozen.isOutdated) // they hold second names of what was deleted
	return nil
}
