package transfer

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/internal/plan"
	"lazaret/internal/treestream"
	"lazaret/policy/protect"
	"lazaret/policy/resources"
	"lazaret/policy/risk"
)

const (
	// A draft is a directory beside the target, which is locked for as long as its cp lives. It holds one entry.
	draftPrefix = ".lazaret-cp-"
	draftEntry  = "draft"
)

// Arrival is one file or directory on its way out of a sandbox. It gets its name only when it is whole.
type Arrival struct {
	host        Host
	parent      *os.Root
	sent        string // its name in the stream
	draft, name string // in parent
	shown       string
	lock        filelock.Lock // of the draft

	leftOut, entries int
	bytes            int64
	risky            []string // the first few
	moreRisky        int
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
func (a *Arrival) Read(stream io.Reader) error {
	return treestream.Receiver{OpenDir: treestream.Beneath(a.parent), Place: a.place}.Receive(stream)
}

// place keeps out what would make the user's git, or a later write of theirs, do the sandbox's bidding.
func (a *Arrival) place(entry treestream.Entry) (string, error) {
	top, below, _ := strings.Cut(entry.Name, "/")
	if top != a.sent {
		return "", fmt.Errorf("the sandbox sent %.200q, which was not asked for", entry.Name)
	}
	if err := a.charge(entry.Size); err != nil {
		return "", err
	}
	parts := strings.Split(strings.ToLower(below), "/")
	gitPart := slices.Index(parts, ".git")
	switch {
	case gitPart == len(parts)-1:
		a.leaveOut(entry.Name, "a repository's config can run commands")
	case gitPart >= 0:
	case entry.Target != "" && (below == "" || protect.Escapes(below, entry.Target)):
		a.leaveOut(entry.Name, "a symlink that leads elsewhere")
	case parts[len(parts)-1] == "head" && !entry.IsDir && path.Base(below) != "head":
		a.leaveOut(entry.Name, "it can make its directory a repository")
	default:
		if !entry.IsDir {
			a.noteRisk(path.Join(a.name, below), entry.Target != "")
		}
		return path.Join(a.draft, draftEntry, below), nil
	}
	return "", nil
}

// charge fails before a byte is written of an entry that is too much.
func (a *Arrival) charge(size int64) error {
	a.entries++
	if size < 0 || size > maxBytes-a.bytes || a.entries > maxEntries {
		return fail.New(fmt.Sprintf("nothing was copied: one cp takes up to %s and %d files out of a sandbox",
			plan.FormatSize(maxBytes), maxEntries), "copy a part of it at a time")
	}
	a.bytes += size
	var stat unix.Statfs_t
	if err := unix.Fstatfs(int(a.lock.Fd()), &stat); err != nil || stat.Blocks == 0 {
		return nil //nolint:nilerr // a disk that does not say has no reserve
	}
	disk := resources.Disk{Reserve: resources.DefaultReserve(int64(stat.Blocks) * stat.Frsize)}
	if a.host.Reserve != nil {
		disk.Reserve = *a.host.Reserve
	}
	disk.Free = int64(stat.Bavail) * stat.Frsize
	if disk.Admits(size, a.bytes) {
		return nil
	}
	return fail.New(fmt.Sprintf("nothing was copied: the disk of %s has %s free, and limits.disk_reserve keeps %s",
		a.shown, plan.RoundSize(disk.Free), plan.FormatSize(disk.Reserve)), "make room, or copy to another disk")
}

func (a *Arrival) noteRisk(name string, isLink bool) {
	switch why := risk.WhyLeft(name, isLink); {
	case why == "":
	case len(a.risky) < maxNamed:
		a.risky = append(a.risky, escape.Text(name)+"  ("+why+")")
	case why != risk.WhyDotPath && strings.HasSuffix(a.risky[0], risk.WhyDotPath+")"): // a flood hides nothing worse
		a.risky = append(a.risky[1:], escape.Text(name)+"  ("+why+")")
		a.moreRisky++
	default:
		a.moreRisky++
	}
}

func (a *Arrival) leaveOut(name, why string) {
	if a.leftOut++; a.leftOut <= maxNamed {
		a.host.Tell("left out " + escape.Text(name) + ": " + why)
	}
}

// Keep gives what has arrived its name.
func (a *Arrival) Keep() error {
	if more := a.leftOut - maxNamed; more > 0 {
		a.host.Tell(fmt.Sprintf("left out %d more", more))
	}
	if strings.EqualFold(a.name, ".git") {
		return fail.New("refusing to write "+a.shown+", which your git would obey", "copy it under another name")
	}
	draft := path.Join(a.draft, draftEntry)
	if _, err := a.parent.Lstat(draft); errors.Is(err, fs.ErrNotExist) {
		return errors.New("nothing was copied")
	}
	if err := a.parent.Rename(draft, a.name); err != nil {
		return fmt.Errorf("cannot write %s: %w", a.shown, errors.Unwrap(err))
	}
	if a.moreRisky > 0 {
		a.risky = append(a.risky, fmt.Sprintf("and %d more", a.moreRisky))
	}
	if len(a.risky) > 0 {
		a.host.Tell("your machine may act on these unasked; look before you go on:\n" + strings.Join(a.risky, "\n"))
	}
	return nil
}

// Close removes what was not kept.
func (a *Arrival) Close() {
	_ = a.parent.RemoveAll(a.draft)
	a.lock.Release()
	_ = a.parent.Close()
}
