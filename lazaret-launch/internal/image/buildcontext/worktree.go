package buildcontext

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"lazaret/lazaret-launch/internal/workspace/hostiledir"
)

// WorkTree is the user's directory as a Source. A sandbox may be changing it meanwhile.
type WorkTree struct{ hostiledir.Dir }

// ReadLink returns a symlink's target.
func (w WorkTree) ReadLink(name string) (string, error) { return w.Readlink(name) }

// ReadDir lists a folder, in no order.
func (w WorkTree) ReadDir(name string) ([]fs.DirEntry, error) { return w.List(name, maxFiles) }

// Open opens a regular file, through no symlink: one could lead to a file that is withheld.
func (w WorkTree) Open(name string) (fs.File, error) {
	path := filepath.Join(w.Name(), name)
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return nil, err
	}
	handle := os.NewFile(uintptr(fd), path)
	defer func() { _ = handle.Close() }()
	if info, err := handle.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	return os.Open(fmt.Sprintf("/proc/self/fd/%d", fd))
}
