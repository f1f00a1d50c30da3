// Package hidden is the one answer to which of a project's files no sandbox may read. Mounts, `copy`, cp, builds and
// undo all ask it.
//
// A file is hidden if a pattern of `hide` picks it, or if it looks like a secret and git does not track it. It is then
// hidden under every name: as the target of a symlink, as a hard link, and wherever it is moved. The answer is
// remembered outside the project, so that it does not rest on anything in the tree that a sandbox can change.
package hidden

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/lazaret-launch/internal/workspace/identity"
	"lazaret/policy/hide"
	"lazaret/policy/subpath"
)

// maxRead bounds what is read of a file to judge it.
const maxRead = 1 << 20

// Set is what one configuration hides in one project. Its names are relative to the top, and start with ".." for the
// target of a symlink that leads out. Once Search has returned, it is safe for concurrent reading.
type Set struct {
	Rules hide.Rules

	settings   hide.Settings
	top, store string
	record     record
	isTracked  func(name string) bool

	files      map[string]string // by the name of each, the name that got it hidden
	identities map[string]string // the same, by identity; it has the files in hidden directories that are hard links
	links      []string
}

// SettingsOf returns the keys of a plan that decide what is hidden.
func SettingsOf(p plan.Plan) hide.Settings {
	return hide.Settings{Hide: p.Hide, Reveal: p.Reveal, Copy: p.Copy}
}

// Open returns the set as far as it is remembered, or told by a name. With no dataRoot, nothing is remembered.
func Open(dataRoot, top string, settings hide.Settings) (*Set, error) {
	rules, err := settings.Compile()
	if err != nil {
		return nil, fail.Hint(err, "write it as in .gitignore")
	}
	s := &Set{Rules: rules, settings: settings, top: top, files: map[string]string{}, identities: map[string]string{}}
	if dataRoot != "" {
		if project, found := identity.Find(dataRoot, top); found {
			s.store = project.Dir
		}
	}
	if s.record, err = readRecord(s.store); err != nil {
		return nil, err
	}
	s.isTracked = func(name string) bool { return s.record.Tracked[name] }
	for name, file := range s.record.Files {
		if s.stillHides(name, file) {
			s.identities[file.Identity] = file.Cause
		}
	}
	return s, nil
}

// Find is Open and Search, for a plan's project.
func Find(p plan.Plan, isTracked func(name string) bool) (*Set, error) {
	s, err := Open(p.DataRoot, p.Project, SettingsOf(p))
	if err != nil {
		return nil, err
	}
	var volumes []string
	for _, volume := range p.Volumes {
		volumes = append(volumes, volume.Source)
	}
	if err := s.Search(isTracked, volumes...); err != nil {
		return nil, fmt.Errorf("cannot look for files to hide: %w", err)
	}
	return s, nil
}

// From returns what is hidden from a sandbox now, by the settings of its last launch.
func From(dataRoot, top, sandbox string) (*Set, error) {
	s, err := Open(dataRoot, top, hide.Settings{})
	if err != nil {
		return nil, err
	}
	settings := s.record.Last[sandbox]
	return Find(plan.Plan{DataRoot: dataRoot, Project: top, Hide: settings.Hide, Reveal: settings.Reveal,
		Copy: settings.Copy}, nil)
}

func (s *Set) path(name string) string { return filepath.Join(s.top, name) }

func (s *Set) name(path string) string {
	name, _ := filepath.Rel(s.top, path) // both are absolute
	return name
}

func isOutside(name string) bool { return name == ".." || strings.HasPrefix(name, "../") }

// isPicked reports whether a cause is one of `hide`. A symlink may stand for a directory.
func (s *Set) isPicked(cause string) bool {
	name, isDir := strings.CutSuffix(cause, "/")
	return s.Rules.Hide.Covers(name, isDir)
}

// stillHides judges a remembered file by the rules that are in force.
func (s *Set) stillHides(name string, file remembered) bool {
	if s.isPicked(file.Cause) {
		return true
	}
	return s.Rules.Suspect(file.Cause) != hide.Unlikely && !s.Rules.Reveals(name) && !s.isTracked(name)
}

// Withholds is Covers for a regular file of the project that Search may not have seen. One that is exactly as a
// sandbox wrote it is no secret from sandboxes.
func (s *Set) Withholds(tree filetree.Tree, name string) bool {
	return s.looksSecret(tree, name, name) || s.Covers(s.path(name), false) && !s.isOwn(tree, name)
}

func (s *Set) isOwn(tree filetree.Tree, name string) bool {
	own, wasOwn := s.record.Own[name]
	return wasOwn && own == digest(tree, name)
}

// MayWithhold reports whether a name alone makes Withholds worth asking.
func (s *Set) MayWithhold(name string) bool {
	return s.Rules.Hide.Covers(name, false) || s.files[name] != "" ||
		s.Rules.Suspect(name) != hide.Unlikely && !s.isTracked(name)
}

// looksSecret judges the file at name, which the name cause leads to.
func (s *Set) looksSecret(tree filetree.Tree, cause, name string) bool {
	if !s.Rules.Suspect(cause).IsSecret(func() string { return tree.Head(name, maxRead) }) {
		return false
	}
	return !s.isTracked(name) && !s.Rules.Reveals(name) && !s.isOwn(tree, name)
}

// Covers reports whether an absolute path, which holds no symlink, is hidden or lies in something that is.
func (s *Set) Covers(path string, isDir bool) bool {
	name := s.name(path)
	if name == "." {
		return false
	}
	for above := path; above != "/"; above = filepath.Dir(above) {
		if s.files[s.name(above)] != "" {
			return true
		}
	}
	return !isOutside(name) && s.Rules.Hide.Covers(name, isDir) || s.HasIdentity(hostiledir.Identity(path))
}

// HasIdentity reports whether a file is a hidden one, under whatever name.
func (s *Set) HasIdentity(identity string) bool { return s.identities[identity] != "" }

// Paths lists the absolute paths of what Search found, and then the symlinks that lead there.
func (s *Set) Paths() []string {
	var paths []string
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(s.files)), s.links) {
		paths = append(paths, s.path(name))
	}
	return paths
}

// Names lists what Search found in the project: what `hide` picks, and the likely secrets.
func (s *Set) Names() (picked, likely []string) {
	for _, name := range slices.Sorted(maps.Keys(s.files)) {
		switch {
		case isOutside(name):
		case s.isPicked(s.files[name]):
			picked = append(picked, name)
		default:
			likely = append(likely, name)
		}
	}
	return picked, slices.DeleteFunc(likely, func(name string) bool { return subpath.Within(name, picked...) })
}
