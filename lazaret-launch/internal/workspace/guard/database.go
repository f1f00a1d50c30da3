package guard

import (
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/escape"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/protect"
)

// openDatabase returns the name of the database that a file belongs to, if a process has that open, or "".
func openDatabase(dir hostiledir.Dir, name string) string {
	kind, file := protect.DatabaseOf(path.Base(name))
	if kind == protect.NoDatabase {
		return ""
	}
	parent := path.Dir(name)
	file = path.Join(parent, file)
	switch {
	case kind == protect.DatabaseFile && IsOpenElsewhere(dir, file):
		return file
	case parent == ".": // the whole project cannot be made read-only
	case kind == protect.DatabaseDirectory && IsOpenElsewhere(dir, file):
		return parent
	case kind == protect.PostgresDirectory && isPostgresRunning(dir, file):
		return parent
	}
	return ""
}

// IsOpenElsewhere asks the kernel for a lease, which it grants only on a file that nobody else has open.
// Where there are no leases, it looks for a lock, which an idle connection may not hold.
func IsOpenElsewhere(dir hostiledir.Dir, name string) bool {
	if info, err := dir.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, _, err := dir.Regular(name)
	if err != nil {
		return errors.Is(err, unix.EWOULDBLOCK) // somebody else has a lease
	}
	defer func() { _ = file.Close() }()
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	if err == nil {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // a child before its exec would keep it
		return false
	}
	var system unix.Statfs_t
	isLocal := unix.Fstatfs(int(file.Fd()), &system) == nil && system.Type != unix.NFS_SUPER_MAGIC
	if errors.Is(err, unix.EAGAIN) && isLocal {
		return true
	}
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

func isPostgresRunning(dir hostiledir.Dir, pidFile string) bool {
	text, _ := dir.Read(pidFile, maxRead)
	first, _, _ := strings.Cut(text, "\n")
	pid, err := strconv.Atoi(first)
	if err != nil {
		return false
	}
	program, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "comm"))
	return string(program) == "postgres\n" || string(program) == "postmaster\n"
}

// protectDatabases makes open databases read-only. gVisor's locks do not reach the host, so a reader inside would
// take itself for the last one, fold the log into the database and delete it.
func (p *planner) protectDatabases(v *view, names map[string]bool) {
	if len(names) == 0 {
		return
	}
	var shown []string
	for _, name := range slices.Sorted(maps.Keys(names)) {
		for _, ending := range append(protect.SideFiles(), "") {
			if info, err := v.dir.Lstat(name + ending); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
				p.treat(v.hostPath(name+ending), readOnly)
				p.databases[v.hostPath(name+ending)] = true
			}
		}
		if !v.isProject {
			name = v.hostPath(name)
		}
		shown = append(shown, escape.Text(name))
	}
	p.result.Notes = append(p.result.Notes, "these databases are open on your machine, so they are read-only in the "+
		"sandbox, whose locks would not reach it: "+strings.Join(shown[:min(len(shown), maxListed)], ", "))
}
