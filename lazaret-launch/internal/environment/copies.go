package environment

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
)

const (
	// maxCopyFiles and maxCopyBytes bound what one mount gives a service.
	maxCopyFiles = 50_000
	maxCopyBytes = 1 << 30
	// copyLifetime is how long a copy stays in the cache after the last launch that used it.
	copyLifetime = 30 * 24 * time.Hour
)

// MakeCopies gives each mount of the project's files its Copy, in the cache.
func MakeCopies(ctx context.Context, d dirs.Dirs, p *plan.Plan) error {
	s := newSources(ctx, d, *p)
	defer s.close()
	for _, service := range p.Services {
		for i, m := range service.Mounts {
			if m.Source == "" {
				continue
			}
			made, err := s.copyOf(m.Source, filepath.Join(d.Cache, "service-files"))
			if err != nil {
				return fmt.Errorf("service %s: cannot copy %s: %w", service.Name, m.Source, err)
			}
			service.Mounts[i].Copy = made
		}
	}
	return nil
}

func (s *sources) copyOf(name, cache string) (string, error) {
	top, err := s.find(name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	entries, err := s.list(top)
	if err != nil {
		return "", err
	}
	digest, err := digestOf(entries, s.pour)
	if err == nil {
		err = os.MkdirAll(cache, 0o700)
	}
	if err == nil {
		cache, err = filepath.EvalSymlinks(cache)
	}
	if err != nil {
		return "", err
	}
	made := filepath.Join(cache, digest)
	if os.Chtimes(made, time.Now(), time.Now()) == nil {
		return made, nil
	}
	removeUnused(cache)
	return s.write(entries, cache)
}

// list returns top and all beneath it, parents first.
func (s *sources) list(top entry) ([]entry, error) {
	entries := []entry{top}
	listed := map[string]fs.FileMode{top.name: top.mode}
	walk := func(files fs.FS, inWork bool) error {
		return fs.WalkDir(files, top.name, func(name string, found fs.DirEntry, err error) error {
			if _, known := listed[name]; err != nil || known {
				return err
			}
			info, err := found.Info()
			if err != nil {
				return err
			}
			e := entry{name: name, mode: info.Mode(), inWork: inWork}
			mayHave := !s.rules.Hide.Covers(name, e.mode.IsDir())
			if inWork {
				mayHave, err = s.mayHave(e)
			}
			if mayHave && listed[filepath.Dir(name)].IsDir() {
				entries, listed[name] = append(entries, e), e.mode
			} else if err == nil && e.mode.IsDir() {
				err = fs.SkipDir
			}
			if len(entries) > maxCopyFiles {
				return fail.New(fmt.Sprintf("it has more than %d files", maxCopyFiles), "mount less of the project")
			}
			return err
		})
	}
	var err error
	if top.mode.IsDir() && !top.inWork {
		err = walk(s.commit, false)
	}
	if err == nil && top.mode.IsDir() && s.work.IsDir(top.name) && (top.inWork || len(s.plan.Reveal) > 0) {
		err = walk(s.work.FS(), true)
	}
	return entries, err
}

func digestOf(entries []entry, pour func(entry, io.Writer) (int64, error)) (string, error) {
	sum := sha256.New()
	var total int64
	for _, e := range entries {
		size, err := pour(e, sum)
		total += size
		if total > maxCopyBytes {
			return "", fail.New(fmt.Sprintf("it is larger than %d MiB", maxCopyBytes>>20), "mount less of the project")
		} else if err != nil {
			return "", err
		}
		_, _ = fmt.Fprintf(sum, "\x00%q %v %d\x00", e.name, e.mode&(fs.ModeType|0o100), size)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16]), nil
}

// pour writes the content of a file, or the target of a symlink.
func (s *sources) pour(e entry, into io.Writer) (int64, error) {
	switch {
	case e.mode.IsDir():
		return 0, nil
	case !e.mode.IsRegular():
		target, err := s.commit.ReadLink(e.name)
		size, _ := io.WriteString(into, target)
		return int64(size), err
	}
	content, err := s.openFile(e)
	if err != nil {
		return 0, err
	}
	size, err := io.Copy(into, io.LimitReader(content, maxCopyBytes+1))
	return size, errors.Join(err, content.Close())
}

// write makes a copy, which appears whole or not at all. Any user of a service can read it. It is named by what was
// written, since a sandbox can change the work tree meanwhile, and other projects share the cache.
func (s *sources) write(entries []entry, cache string) (made string, err error) {
	draft, err := os.MkdirTemp(cache, "draft-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(draft) }()
	root, err := os.OpenRoot(draft)
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Close() }()
	digest, err := digestOf(entries, func(e entry, sum io.Writer) (int64, error) {
		within, _ := filepath.Rel(entries[0].name, e.name) // both are relative to the project
		return s.writeEntry(root, filepath.Join(plan.CopyName, within), e, sum)
	})
	if err != nil {
		return "", err
	}
	made = filepath.Join(cache, digest)
	if err := os.Rename(draft, made); !errors.Is(err, fs.ErrExist) { // another launch may have made the same
		return made, err
	}
	return made, nil
}

// writeEntry also pours the entry into sum.
func (s *sources) writeEntry(root *os.Root, name string, e entry, sum io.Writer) (int64, error) {
	switch {
	case e.mode.IsDir():
		return 0, errors.Join(root.Mkdir(name, 0o755), root.Chmod(name, 0o755))
	case !e.mode.IsRegular():
		var target strings.Builder
		size, err := s.pour(e, io.MultiWriter(&target, sum))
		return size, errors.Join(err, root.Symlink(target.String(), name))
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	mode := fs.FileMode(0o644)
	if e.mode&0o100 != 0 {
		mode = 0o755
	}
	size, err := s.pour(e, io.MultiWriter(file, sum))
	return size, errors.Join(err, file.Chmod(mode), file.Close())
}

func removeUnused(cache string) {
	copies, _ := os.ReadDir(cache) // what stays is tried again next time
	for _, made := range copies {
		if info, err := made.Info(); err == nil && time.Since(info.ModTime()) > copyLifetime {
			_ = os.RemoveAll(filepath.Join(cache, made.Name()))
		}
	}
}
