package environment

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/committed"
	"lazaret/lazaret-launch/internal/config/projectfile"
	"lazaret/lazaret-launch/internal/hidden"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/hide"
)

// sources are the project's files that a service may have: what the user has committed or revealed, and not hidden.
// In a project with no commit, they are all that a sandbox there could read.
type sources struct {
	plan   plan.Plan
	open   func() error // sets the next three, once
	commit *committed.Tree
	work   hostiledir.Dir
	rules  hide.Rules
	hidden func() (*hidden.Set, error) // of the work tree
}

func newSources(ctx context.Context, d dirs.Dirs, p plan.Plan) *sources {
	s := &sources{plan: p}
	s.open = sync.OnceValue(func() (err error) {
		if s.rules, err = hidden.SettingsOf(p).Compile(); err != nil {
			return err
		}
		if s.commit, err = committed.Open(ctx, d, p.Project); err != nil && !errors.Is(err, committed.ErrNone) {
			return err
		}
		s.work, err = hostiledir.Open(p.Project)
		return err
	})
	s.hidden = sync.OnceValues(func() (*hidden.Set, error) { return hidden.Find(p, s.isCommitted) })
	return s
}

func (s *sources) close() {
	if s.commit != nil {
		s.commit.Close()
	}
	if s.work.Root != nil {
		s.work.Release()
	}
}

func (s *sources) isCommitted(name string) bool {
	if s.commit == nil {
		return false
	}
	_, err := s.commit.Lstat(name)
	return err == nil
}

// entry is a file, a folder or a symlink of the sources.
type entry struct {
	name   string // in the project
	mode   fs.FileMode
	inWork bool
}

// find returns what name leads to, or fs.ErrNotExist.
func (s *sources) find(name string) (entry, error) {
	if err := s.open(); err != nil {
		return entry{}, err
	}
	if s.commit != nil {
		end, _, err := committed.Follow(s.commit, name)
		var info fs.FileInfo
		if err == nil {
			info, err = s.commit.Lstat(end)
		}
		if err == nil && !s.rules.Hide.Covers(name, info.IsDir()) && !s.rules.Hide.Covers(end, info.IsDir()) {
			return entry{name: end, mode: info.Mode()}, nil
		}
	}
	info, err := s.work.Lstat(name)
	if err != nil || !s.work.IsDir(path.Dir(name)) {
		return entry{}, fs.ErrNotExist
	}
	found := entry{name: name, mode: info.Mode(), inWork: true}
	if mayHave, err := s.mayHave(found); err != nil || mayHave {
		return found, err
	}
	return entry{}, fs.ErrNotExist
}

// mayHave judges an entry of the work tree.
func (s *sources) mayHave(e entry) (bool, error) {
	isRevealed := s.rules.Reveals(e.name) || e.mode.IsDir() && s.rules.Reveals(e.name+"/x")
	if !e.mode.IsRegular() && !e.mode.IsDir() || s.commit != nil && !isRevealed || path.Base(e.name) == ".git" {
		return false, nil
	}
	set, err := s.hidden()
	return err == nil && !set.Covers(filepath.Join(s.plan.Project, e.name), e.mode.IsDir()), err
}

func (s *sources) openFile(e entry) (io.ReadCloser, error) {
	if !e.inWork {
		return s.commit.Open(e.name)
	}
	file, info, err := s.work.Regular(e.name)
	if err != nil {
		return nil, err
	}
	// A running sandbox could have put a symlink to a hidden file here since the entry was judged.
	if now, err := s.work.Lstat(e.name); err != nil || !os.SameFile(info, now) || !s.work.IsDir(path.Dir(e.name)) {
		return nil, errors.Join(fmt.Errorf("%s has changed while it was read", e.name), file.Close())
	}
	return file, nil
}

// text reads a file for the reader.
func (s *sources) text(name string) (file proto.File, inWork bool, err error) {
	found, err := s.find(name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && found.mode.IsDir() {
		info, absent := s.work.Lstat(name)
		return proto.File{Missing: true, Private: absent == nil && !info.IsDir()}, false, nil
	} else if err != nil {
		return file, false, err
	}
	content, err := s.openFile(found)
	if err != nil {
		return file, false, err
	}
	defer func() { _ = content.Close() }()
	data, err := io.ReadAll(io.LimitReader(content, projectfile.MaxSize+1))
	if len(data) > projectfile.MaxSize {
		err = fail.New(fmt.Sprintf("%s is larger than %d bytes", name, projectfile.MaxSize), "shorten it")
	}
	if err == nil {
		file.Text, err = projectfile.Normalize(name, string(data))
	}
	return file, found.inWork, err
}

// settleMounts deals with each mount of something that the sources lack. The committed example beside a file stands in
// for it. A folder that the service may write starts empty, as one for its data would with Docker.
func (s *sources) settleMounts(service *plan.Service) error {
	var mounts []plan.ServiceMount
	for _, m := range service.Mounts {
		isKept := true
		if m.Source != "" {
			var err error
			if isKept, err = s.settle(&m, service); err != nil {
				return err
			}
		}
		if isKept {
			mounts = append(mounts, m)
		}
	}
	service.Mounts = mounts
	return nil
}

func (s *sources) settle(m *plan.ServiceMount, service *plan.Service) (isKept bool, err error) {
	if _, err := s.find(m.Source); !errors.Is(err, fs.ErrNotExist) {
		return true, err
	}
	info, absent := s.work.Lstat(m.Source)
	lack := func(outcome string) {
		text := m.Source + " is not committed, so " + outcome
		if absent == nil {
			text += "; " + proto.RevealAdvice(m.Source)
		}
		service.Lacks = append(service.Lacks, text)
	}
	example := slices.IndexFunc(proto.ExampleEndings, func(ending string) bool {
		found, err := s.find(m.Source + ending)
		return err == nil && found.mode.IsRegular()
	})
	switch {
	case example >= 0:
		lack(m.Source + proto.ExampleEndings[example] + " stands in")
		m.Source += proto.ExampleEndings[example]
	case m.ReadOnly || absent == nil && !info.IsDir():
		lack("service " + service.Name + " has nothing at " + m.Target)
		return false, nil
	case absent == nil:
		lack("service " + service.Name + " starts with an empty " + m.Target)
	}
	return true, nil
}
