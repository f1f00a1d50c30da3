package treestream

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
	"unsafe"
)

// maxLinks bounds the symlinks of one stream, which are held in memory until its end.
const maxLinks = 100_000

// Entry describes one file of a stream.
type Entry struct {
	Name   string // clean and local
	IsDir  bool
	Target string // of a symlink, else ""
	Size   int64  // of a file; no more than this is written
}

// Receiver writes a stream out. Each file is replaced whole, and never written through a symlink at its name.
type Receiver struct {
	// OpenDir makes and opens a directory of the destination, and so decides how far symlinks on the way may lead.
	OpenDir func(name string) (*os.Root, error)
	// Place returns the name that an entry gets, or "" to leave it out. It may be nil.
	Place func(Entry) (string, error)
	// KeepNewer leaves alone what has changed since the copy that the stream holds.
	KeepNewer bool
}

// Beneath is an OpenDir that never leaves root.
func Beneath(root *os.Root) func(string) (*os.Root, error) {
	return func(name string) (*os.Root, error) {
		if err := root.MkdirAll(name, 0o755); err != nil {
			return nil, err
		}
		return root.OpenRoot(name)
	}
}

// Receive reads the whole stream. Symlinks are made last, so that none of them leads a later entry elsewhere.
func (r Receiver) Receive(stream io.Reader) error {
	var links []*tar.Header
	reader := tar.NewReader(stream)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if header.Name, err = r.place(header); err != nil {
			return err
		}
		switch {
		case header.Name == "":
		case header.Typeflag == tar.TypeSymlink && len(links) == maxLinks:
			return fmt.Errorf("there are more than %d symlinks", maxLinks)
		case header.Typeflag == tar.TypeSymlink:
			links = append(links, &tar.Header{
				Typeflag: tar.TypeSymlink, Name: header.Name, Linkname: header.Linkname, ModTime: header.ModTime,
			})
			err = r.in(header.Name, func(*os.Root, string) error { return nil })
		default:
			err = r.in(header.Name, func(dir *os.Root, base string) error { return r.write(dir, base, header, reader) })
		}
		if err != nil {
			return err
		}
	}
	for _, link := range links {
		err := r.in(link.Name, func(dir *os.Root, base string) error { return r.write(dir, base, link, nil) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (r Receiver) place(header *tar.Header) (string, error) {
	entry := Entry{Name: path.Clean(header.Name), IsDir: header.Typeflag == tar.TypeDir, Size: header.Size}
	isLink := header.Typeflag == tar.TypeSymlink && header.Linkname != ""
	if isLink {
		entry.Target = header.Linkname
	}
	isPlain := entry.IsDir || isLink || header.Typeflag == tar.TypeReg
	isTooLong := len(entry.Name+entry.Target) > 2*syscall.PathMax
	if !isPlain || !filepath.IsLocal(entry.Name) || entry.Name == "." || isTooLong {
		return "", fmt.Errorf("refusing the entry %.200q", header.Name)
	}
	if r.Place == nil {
		return entry.Name, nil
	}
	return r.Place(entry)
}

// in calls do with the directory that holds name.
func (r Receiver) in(name string, do func(dir *os.Root, base string) error) error {
	dir, err := r.OpenDir(path.Dir(name))
	if err == nil {
		err = errors.Join(do(dir, path.Base(name)), dir.Close())
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	} else if linkError, ok := errors.AsType[*os.LinkError](err); ok {
		err = linkError.Err
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", name, err)
	}
	return nil
}

func (r Receiver) write(dir *os.Root, base string, header *tar.Header, content io.Reader) error {
	mode := fs.FileMode(header.Mode).Perm() //nolint:gosec // only the low bits are kept
	old, err := dir.Lstat(base)
	exists := err == nil
	switch {
	case header.Typeflag == tar.TypeDir && exists && !old.Mode().IsRegular():
		return nil
	case header.Typeflag == tar.TypeDir:
		if err := dir.Mkdir(base, mode|0o700); err == nil || exists || !os.IsExist(err) {
			return err
		}
		return nil // another sandbox made it just now
	case exists && r.KeepNewer && !old.ModTime().Before(header.ModTime):
		return nil
	case exists && old.IsDir():
		return syscall.EISDIR
	}
	draft := ".lazaret-" + strconv.FormatUint(rand.Uint64(), 36)
	if header.Typeflag == tar.TypeSymlink {
		err = dir.Symlink(header.Linkname, draft)
	} else {
		err = writeFile(dir, draft, mode, header.ModTime, content)
	}
	if err == nil {
		err = dir.Rename(draft, base)
	}
	if err != nil {
		_ = dir.Remove(draft)
	}
	return err
}

func writeFile(dir *os.Root, name string, mode fs.FileMode, changed time.Time, content io.Reader) error {
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, setTimes(file, changed), file.Close())
}

// setTimes is futimens. A confined receiver may not set times by name, since Landlock does not judge that.
func setTimes(file *os.File, to time.Time) error {
	stamp := syscall.Timespec{Sec: to.Unix(), Nsec: int64(to.Nanosecond())}
	times := [2]syscall.Timespec{stamp, stamp}
	_, _, errno := syscall.Syscall6(syscall.SYS_UTIMENSAT, file.Fd(), 0, uintptr(unsafe.Pointer(&times)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
