// Package transcript reads what a sandbox's terminal showed, as plain text.
//
// A log is one file: a header line, the lines that have left the window, and then the window as it is now, which each
// write replaces. So a spinner takes no room, and a keeper that is killed leaves all that it had seen. No control
// sequence is ever stored.
package transcript

import (
	"errors"
	"fmt"
	"io"
	"os"

	"lazaret/internal/fail"
)

const (
	format       = 1
	headerFormat = "lazaret-log %2d %19d %19d\n"
	HeaderSize   = 55
)

// Header counts bytes of text, from the start of all that was ever written.
type Header struct {
	Dropped int64 // where the file's text starts
	Settled int64 // where the window starts
}

// Encode returns the first line of the file.
func (h Header) Encode() []byte { return fmt.Appendf(nil, headerFormat, format, h.Dropped, h.Settled) }

// Offset turns a position in the text into one in the file.
func (h Header) Offset(position int64) int64 { return HeaderSize + position - h.Dropped }

// ReadHeader refuses a newer format.
func ReadHeader(file *os.File) (h Header, err error) {
	var version int
	_, err = fmt.Fscanf(io.NewSectionReader(file, 0, HeaderSize), "lazaret-log %d %d %d\n",
		&version, &h.Dropped, &h.Settled)
	if version > format {
		return h, fail.New("a newer Lazaret wrote the log", "use that release")
	}
	if err != nil || h.Dropped < 0 || h.Settled < h.Dropped {
		return h, ErrDamaged
	}
	return h, nil
}

// ErrDamaged says that a file is no log.
var ErrDamaged = errors.New("the log has no header")
