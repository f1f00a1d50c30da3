package transfer

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/helper/child"
	"lazaret/lazaret-launch/internal/transfer/unpack"
)

// A draft is a directory beside the target, which is locked for as long as its cp lives. It holds one entry.
const draftPrefix = ".lazaret-cp-"

// Arrival is one file or directory on its way out of a sandbox. It gets its name only when it is whole.
type Arrival struct {
	host        Host
	parent      *os.Root
	sent        string // its name in the stream
	draft, name string // in parent
	shown       string
	lock        filelock.Lock // of the draft

	report unpack.Report
}

// Expect prepares for what a sandbox will send under the name sent. target is as for cp.
func (h Host) Expect(sent, target string) (*Arrival, error) {
	route, err := h.resolve(target)
	if err != nil {
		return nil, err
	}
	final := route.End
	if route.Err == nil && route.Info.IsDir() {
		final = filepath.Join(route.End, sent)
	} else if strings.HasSuffix(target, "/") {
		return nil, fail.New(escape.Text(target)+" is not a directory", "make it first")
	}
	parent, err := openDir(filepath.Dir(final))
	if err != nil {
		return nil, err
	}
	a := &Arrival{host: h, parent: parent, sent: sent, name: filepath.Base(final), shown: escape.Text(final)}
	a.draft = draftPrefix + strings.ToLower(rand.Text()[:10])
	if info, err := parent.Lstat(a.name); err == nil && info.IsDir() {
		a.Close()
		return nil, fail.New(a.shown+" is a directory already", "remove it, or name another target")
	}
	if err := a.makeDraft(); err != nil {
		a.Close()
		return nil, fmt.Errorf("cannot write %s: %w", a.shown, err)
	}
	return a, nil
}

// makeDraft first removes the drafts of those who were killed.
func (a *Arrival) makeDraft() error {
	dir, err := a.parent.Open(".")
	if err != nil {
		return err
	}
	turn := filelock.Lock{File: dir}
	defer turn.Release()
	if turn.Try(filelock.Exclusive) == nil { // else another is making its own
		names, _ := dir.Readdirnames(-1) // the next cp looks again
		for _, name := range names {
			if strings.HasPrefix(name, draftPrefix) {
				a.removeIfAbandoned(name)
			}
		}
	}
	if err := turn.Wait(filelock.Shared); err != nil {
		return err
	}
	if err := a.parent.Mkdir(a.draft, 0o700); err != nil {
		return err
	}
	a.lock, err = a.tryLock(a.draft)
	return err
}

func (a *Arrival) tryLock(draft string) (filelock.Lock, error) {
	dir, err := a.parent.OpenFile(draft, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return filelock.Lock{}, err
	}
	lock := filelock.Lock{File: dir}
	return lock, lock.Try(filelock.Exclusive)
}

func (a *Arrival) removeIfAbandoned(draft string) {
	lock, err := a.tryLock(draft)
	defer lock.Release()
	if err == nil {
		_ = a.parent.RemoveAll(draft) // the next cp tries again
	}
}

// Read takes the stream.
func (a *Arrival) Read(stream io.Reader) (err error) {
	job := unpack.Job{Sent: []byte(a.sent), Name: []byte(a.name), Shown: a.shown, Reserve: a.host.Reserve}
	a.report, err = runUnpack(job, a.lock.File, stream)
	switch {
	case err != nil:
		return err
	case a.report.CutShort:
		return io.ErrUnexpectedEOF
	case a.report.Error != "":
		return fail.New(a.report.Error, a.report.Hint)
	}
	return nil
}

// runUnpack has a lazaret-unpack, confined to draft, read the stream. This package's tests replace it.
var runUnpack = func(job unpack.Job, draft *os.File, stream io.Reader) (report unpack.Report, err error) {
	self, err := os.Executable()
	if err != nil {
		return report, err
	}
	cmd, err := child.Confined(dirs.Dirs{Bin: filepath.Dir(self)}, unpack.Program)
	if err != nil {
		return report, err
	}
	process, err := child.Start[unpack.Report, unpack.Job](cmd, unpack.MaxFrame)
	if err != nil {
		return report, err
	}
	if err = process.Send(job, draft); err == nil {
		go func() {
			_, _ = io.Copy(process.UnixConn, stream) // its report says what was missing
			_ = process.CloseWrite()
		}()
		report, err = process.Recv()
	}
	return report, cmp.Or(process.Kill(), err)
}

// Keep gives what has arrived its name.
func (a *Arrival) Keep() error {
	for _, line := range a.report.LeftOut {
		a.host.Tell(line)
	}
	if strings.EqualFold(a.name, ".git") {
		return fail.New("refusing to write "+a.shown+", which your git would obey", "copy it under another name")
	}
	draft := path.Join(a.draft, unpack.Entry)
	if _, err := a.parent.Lstat(draft); errors.Is(err, fs.ErrNotExist) {
		return errors.New("nothing was copied")
	}
	if err := a.parent.Rename(draft, a.name); err != nil {
		return fmt.Errorf("cannot write %s: %w", a.shown, errors.Unwrap(err))
	}
	if len(a.report.Risky) > 0 {
		a.host.Tell("your machine may act on these unasked; look before you go on:\n" +
			strings.Join(a.report.Risky, "\n"))
	}
	return nil
}

// Close removes what was not kept.
func (a *Arrival) Close() {
	_ = a.parent.RemoveAll(a.draft)
	a.lock.Release()
	_ = a.parent.Close()
}
