// Package terminal is what a client and its keeper both know of the user's terminal: its line settings and description.
package terminal

import (
	"encoding/binary"
	"os"

	"golang.org/x/sys/unix"
)

// EncodeModes turns a terminal's line settings into bytes for Rescue.
func EncodeModes(modes *unix.Termios) []byte {
	encoded, _ := binary.Append(nil, binary.NativeEndian, modes) // a fixed-size struct always encodes
	return encoded
}

// Rescue puts right the terminal of a client that was killed. It leaves the line settings alone if the user's
// shell has already set its own.
func Rescue(tty *os.File, encodedModes, undo []byte) {
	fd := int(tty.Fd())
	now, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return
	}
	var saved unix.Termios
	if _, err := binary.Decode(encodedModes, binary.NativeEndian, &saved); err == nil && now.Lflag&unix.ISIG == 0 {
		_ = unix.IoctlSetTermios(fd, unix.TCSETS, &saved)
	}
	_, _ = tty.Write(undo)
}
