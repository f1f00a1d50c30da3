package persist

import (
	_ "embed"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/inotify"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/policy/subpath"
)

// A database server's lock does not reach another sandbox, so two would run on one data directory and ruin it. Where
// sandboxes share their packages, each one therefore has these directories to itself.
//
// A package fills its directory only once, in the sandbox that installs it. A hook of dpkg's then saves that first
// state in the shared layer, as a template for the other sandboxes.
var databaseDirs = []string{"/var/lib/mysql", "/var/lib/postgresql", "/var/lib/redis"}

const (
	templatesDir    = "/var/lib/lazaret-templates"
	templateProgram = "dpkg-template"
)

//go:embed template.sh
var templateScript string

// addsDatabase is false if the user has asked for something else at dir: a layer, a volume, or a symlink to one.
func (l *Lease) addsDatabase(dir string) bool {
	r := l.request
	y := holder(l.layers, dir)
	return !r.Shared && l.Turns.Programs != nil && y != nil && y == holder(l.layers, templatesDir) &&
		!slices.Contains(r.Dirs, dir) && !subpath.Within(dir, plan.Targets(r.Volumes)...) &&
		l.checkMountPoint(dir, true) == nil
}

func (l *Lease) addDatabases() error {
	for _, dir := range databaseDirs {
		if !l.addsDatabase(dir) {
			continue
		}
		store := l.request.Own
		source, err := store.Make(dir, nil)
		if fill := l.firstData(dir); err == nil && fill != nil {
			_ = os.Remove(source) // it is empty
			_, err = store.Make(dir, fill)
		}
		if err != nil {
			return fmt.Errorf("cannot give this sandbox its own %s: %w", dir, err)
		}
		l.databases = append(l.databases, dir)
		l.Mounts = append(l.Mounts, plan.Mount{Source: source, Target: dir}) // not Alone: watchTemplates may fill it
	}
	if len(l.databases) > 0 {
		values := strings.NewReplacer("@DIRS@", strings.Join(l.databases, " "), "@TEMPLATES@", templatesDir)
		l.Turns.Programs[templateProgram] = values.Replace(templateScript)
		l.Turns.Files[dpkgHookPath] += fmt.Sprintf("pre-invoke=%s/%s before\npost-invoke=%[1]s/%[2]s after\n",
			plan.RunDir, templateProgram)
	}
	return nil
}

// firstData returns what fills the sandbox's directory of a database, or nil if it has data or there is none to give.
// Data that lies beneath the mount, from the image or from before sandboxes had their own, comes before a template.
func (l *Lease) firstData(dir string) func(into string) error {
	if !layertree.IsEmptyDir(l.request.Own.Dir(dir)) {
		return nil
	}
	y := holder(l.layers, dir)
	copyOf := func(source string) func(string) error {
		return func(into string) error { return y.copyMounted(source, into) }
	}
	template := path.Join(templatesDir, path.Base(dir))
	inImage := l.image.Find(dir)
	switch {
	case y.through(dir, holdsSomething) == nil:
		return copyOf(dir)
	case y.through(template, isDirectory) == nil:
		return copyOf(template)
	case inImage.IsDir():
		return func(into string) error { return copyAccess(inImage.Info, into) }
	case y.through(dir, belongsToAServer) == nil:
		return copyOf(dir)
	}
	return nil
}

func isDirectory(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err == nil && !info.IsDir() {
		return unix.ENOTDIR
	}
	return err
}

// belongsToAServer tells a directory that a package made from a mount point, which is root's.
func belongsToAServer(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	if err != nil {
		return err
	}
	if uid, _ := layertree.Owner(info); uid == os.Geteuid() {
		return errEmpty
	}
	return nil
}

// watchTemplates fills an empty directory when its template appears. If it cannot, the next launch does.
func (l *Lease) watchTemplates() {
	if len(l.databases) == 0 {
		return
	}
	arrivals, err := inotify.New()
	if err != nil {
		return
	}
	l.arrivals = arrivals
	y := holder(l.layers, templatesDir)
	_ = y.through(templatesDir, func(root *os.Root, name string) error {
		_ = root.Mkdir(name, 0o755) // it is there after the first launch
		dir, err := root.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
		if err != nil {
			return err
		}
		defer dir.Close()
		_, err = arrivals.AddOpen(dir.Fd(), unix.IN_MOVED_TO)
		return err
	})
	l.watching.Go(func() {
		for {
			if _, err := l.arrivals.Next(); err != nil {
				return
			}
			for _, dir := range l.databases {
				if fill := l.firstData(dir); fill != nil {
					_ = l.request.Own.Refill(dir, fill)
				}
			}
		}
	})
}

func (l *Lease) stopWatchingTemplates() {
	if l.arrivals != nil {
		l.arrivals.SetDeadline(time.Now())
		l.watching.Wait()
		go l.arrivals.Close() // closing takes some milliseconds
	}
}
