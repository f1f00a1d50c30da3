// Package inuse finds the databases in a project that a process has open.
package inuse

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/protect"
)

// maxPIDFile bounds the file in which Postgres names its process.
const maxPIDFile = 1 << 20

// Database returns the name of the database that a file belongs to, if a process has that open, or "".
func Database(dir hostiledir.Dir, name string) string {
	kind, file := protect.DatabaseOf(path.Base(name))
	if kind == protect.NoDatabase {
		return ""
	}
	parent := path.Dir(name)
	file = path.Join(parent, file)
	switch {
	case kind == protect.DatabaseFile && isOpenElsewhere(dir, file):
		return file
	case parent == ".": // the whole project cannot be made read-only
	case kind == protect.DatabaseDirectory && isOpenElsewhere(dir, file):
		return parent
	case kind == protect.PostgresDirectory && isPostgresRunning(dir, file):
		return parent
	}
	return ""
}

// isOpenElsewhere asks the kernel for a lease, which it grants only on a file that nobody else has open.
// Where there are no leases, it looks for a lock, which an idle connection may not hold.
func isOpenElsewhere(dir hostiledir.Dir, name string) bool {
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
	text, _ := dir.Read(pidFile, maxPIDFile)
	first, _, _ := strings.Cut(text, "\n")
	pid, err := strconv.Atoi(first)
	if err != nil {
		return false
	}
	program, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "comm"))
	return string(program) == "postgres\n" || string(program) == "postmaster\n"
}

// Databases returns the files and directories of each database that one of names belongs to, and that a process
// has open now. Replacing any of them under that process would cost it rows.
func Databases(project string, names []string) []string {
	dir, err := hostiledir.Open(project)
	if err != nil {
		return nil
	}
	defer dir.Release()
	var found []string
	for _, name := range names {
		if database := Database(dir, name); database != "" {
			for _, ending := range append(protect.SideFiles(), "") {
				found = append(found, database+ending)
			}
		}
	}
	return found
}
