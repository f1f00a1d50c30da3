// Package unpack is the body of lazaret-unpack: it writes the stream that cp gets from a sandbox into a draft.
package unpack

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/treestream"
	"lazaret/policy/protect"
	"lazaret/policy/resources"
	"lazaret/policy/risk"
)

const (
	// Program is the helper's name.
	Program = "lazaret-unpack"
	// MaxFrame bounds a Job and a Report.
	MaxFrame = 1 << 20
	// Entry is the name, in the draft, of what has arrived.
	Entry = "draft"
	// MaxNamed bounds the lines about what was left out, and about what is risky.
	MaxNamed = 12
	// maxBytes and maxEntries bound one copy out of a sandbox. A sparse file counts in full, since it is written so.
	maxBytes   = 16 << 30
	maxEntries = 1_000_000
)

// Job comes with the draft's directory, and the stream follows it. Names are bytes, as they need not be UTF-8.
type Job struct {
	Sent    []byte `json:"sent"`  // the name in the stream
	Name    []byte `json:"name"`  // the name that it will get
	Shown   string `json:"shown"` // the target, for messages
	Reserve *int64 `json:"reserve,omitempty"`
}

// Report is the answer.
type Report struct {
	Error    string   `json:"error,omitempty"`
	Hint     string   `json:"hint,omitempty"`
	CutShort bool     `json:"cut_short,omitempty"` // the stream ended early
	LeftOut  []string `json:"left_out,omitempty"`
	Risky    []string `json:"risky,omitempty"`
}

type unpacking struct {
	Job
	disk *os.File

	leftOut, entries int
	bytes            int64
	lines, risky     []string // the first few
	moreRisky        int
}

// Run reads the whole stream into draft.
func Run(job Job, draft *os.Root, stream io.Reader) Report {
	u := &unpacking{Job: job}
	var err error
	if u.disk, err = draft.Open("."); err == nil {
		defer u.disk.Close()
		err = treestream.Receiver{OpenDir: treestream.Beneath(draft), Place: u.place}.Receive(stream)
	}
	if err != nil {
		return Report{Error: err.Error(), Hint: fail.HintOf(err), CutShort: errors.Is(err, io.ErrUnexpectedEOF)}
	}
	if more := u.leftOut - MaxNamed; more > 0 {
		u.lines = append(u.lines, fmt.Sprintf("left out %d more", more))
	}
	if u.moreRisky > 0 {
		u.risky = append(u.risky, fmt.Sprintf("and %d more", u.moreRisky))
	}
	return Report{LeftOut: u.lines, Risky: u.risky}
}

// place keeps out what would make the user's git, or a later write of theirs, do the sandbox's bidding.
func (u *unpacking) place(entry treestream.Entry) (string, error) {
	top, below, _ := strings.Cut(entry.Name, "/")
	if top != string(u.Sent) {
		return "", fmt.Errorf("the sandbox sent %.200q, which was not asked for", entry.Name)
	}
	if err := u.charge(entry.Size); err != nil {
		return "", err
	}
	parts := strings.Split(strings.ToLower(below), "/")
	gitPart := slices.Index(parts, ".git")
	switch {
	case gitPart == len(parts)-1:
		u.leaveOut(entry.Name, "a repository's config can run commands")
	case gitPart >= 0:
	case entry.Target != "" && (below == "" || protect.Escapes(below, entry.Target)):
		u.leaveOut(entry.Name, "a symlink that leads elsewhere")
	case parts[len(parts)-1] == "head" && !entry.IsDir && path.Base(below) != "head":
		u.leaveOut(entry.Name, "it can make its directory a repository")
	default:
		if !entry.IsDir {
			u.noteRisk(path.Join(string(u.Name), below), entry.Target != "")
		}
		return path.Join(Entry, below), nil
	}
	return "", nil
}

// charge fails before a byte is written of an entry that is too much.
func (u *unpacking) charge(size int64) error {
	u.entries++
	if size < 0 || size > maxBytes-u.bytes || u.entries > maxEntries {
		return fail.New(fmt.Sprintf("nothing was copied: one cp takes up to %s and %d files out of a sandbox",
			plan.FormatSize(maxBytes), maxEntries), "copy a part of it at a time")
	}
	u.bytes += size
	var stat unix.Statfs_t
	if err := unix.Fstatfs(int(u.disk.Fd()), &stat); err != nil || stat.Blocks == 0 {
		return nil //nolint:nilerr // a disk that does not say has no reserve
	}
	disk := resources.Disk{Reserve: resources.DefaultReserve(int64(stat.Blocks) * stat.Frsize)}
	if u.Reserve != nil {
		disk.Reserve = *u.Reserve
	}
	disk.Free = int64(stat.Bavail) * stat.Frsize
	if disk.Admits(size, u.bytes) {
		return nil
	}
	return fail.New(fmt.Sprintf("nothing was copied: the disk of %s has %s free, and limits.disk_reserve keeps %s",
		u.Shown, plan.RoundSize(disk.Free), plan.FormatSize(disk.Reserve)), "make room, or copy to another disk")
}

func (u *unpacking) noteRisk(name string, isLink bool) {
	switch why := risk.WhyLeft(name, isLink); {
	case why == "":
	case len(u.risky) < MaxNamed:
		u.risky = append(u.risky, escape.Text(name)+"  ("+why+")")
	case why != risk.WhyDotPath && strings.HasSuffix(u.risky[0], risk.WhyDotPath+")"): // a flood hides nothing worse
		u.risky = append(u.risky[1:], escape.Text(name)+"  ("+why+")")
		u.moreRisky++
	default:
		u.moreRisky++
	}
}

func (u *unpacking) leaveOut(name, why string) {
	u.leftOut++
	if u.leftOut <= MaxNamed {
		u.lines = append(u.lines, "left out "+escape.Text(name)+": "+why)
	}
}
