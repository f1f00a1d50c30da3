package sandboxinit

import (
	"bytes"

	"golang.org/x/sys/unix"
)

// discipline writes keys to a pty, and makes up for what the line discipline of runsc 20260224 gets wrong:
//
//   - Ctrl-C, Ctrl-Z and Ctrl-\ raise their signal even in raw mode, which would end a full-screen agent.
//   - They raise none while an unread line is waiting, and they stay in the input as text.
//   - Ctrl-U does nothing.
type discipline struct {
	pty     *pty
	replica int // non-blocking, for reading input away
	parked  [len(signalKeys)]byte
	typed   int // bytes since the last end of line: at least as many as the line holds
}

var signalKeys = [...]int{unix.VINTR, unix.VSUSP, unix.VQUIT}

const (
	// parkedKey stands in for a signal key while signals are off. It is in no UTF-8 text.
	parkedKey = 0xff
	maxLine   = 4096
)

func (d *discipline) Write(keys []byte) (int, error) {
	modes, err := unix.IoctlGetTermios(d.replica, unix.TCGETS)
	if err != nil {
		return 0, err
	}
	d.park(modes, keys)
	canonical := modes.Lflag&unix.ICANON != 0
	from := 0
	for i, key := range keys {
		signals := key != parkedKey &&
			(key == modes.Cc[unix.VINTR] || key == modes.Cc[unix.VSUSP] || key == modes.Cc[unix.VQUIT])
		switch {
		case signals:
			from, err = i+1, d.raise(modes, keys[from:i], key)
		case canonical && key != 0 && key == modes.Cc[unix.VKILL]:
			from, err = i+1, d.send(keys[from:i], d.eraseLine(modes))
		case key == '\r' || key == '\n':
			d.typed = 0
		default:
			d.typed++
		}
		if err != nil {
			return i, err
		}
	}
	return len(keys), d.send(keys[from:])
}

// park swaps a signal key out when it is typed with signals off, and back in at the first input with signals on.
// Swapping back at once would race with the program that the key has just woken.
func (d *discipline) park(modes *unix.Termios, keys []byte) {
	before := modes.Cc
	for i, slot := range signalKeys {
		key := modes.Cc[slot]
		off := modes.Lflag&unix.ISIG == 0
		switch {
		case key != parkedKey && (off || key == 0) && bytes.IndexByte(keys, key) >= 0: // 0 means disabled
			d.parked[i], modes.Cc[slot] = key, parkedKey
		case key == parkedKey && !off && d.parked[i] != 0:
			modes.Cc[slot] = d.parked[i]
		}
	}
	if modes.Cc != before {
		_ = unix.IoctlSetTermios(d.replica, unix.TCSETS, modes)
	}
}

// raise has gVisor signal the foreground group, which only it knows, and like Linux discards pending input.
func (d *discipline) raise(modes *unix.Termios, earlier []byte, key byte) error {
	if err := d.send(earlier); err != nil {
		return err
	}
	d.discard()
	if modes.Lflag&unix.ICANON != 0 {
		return d.send(d.eraseLine(modes), []byte{key, modes.Cc[unix.VERASE]})
	}
	defer d.discard()
	return d.send([]byte{key})
}

func (d *discipline) discard() {
	buffer := make([]byte, maxLine)
	for range maxDrain / 16 {
		if _, err := unix.Read(d.replica, buffer); err != nil {
			return
		}
	}
}

func (d *discipline) eraseLine(modes *unix.Termios) []byte {
	erases := bytes.Repeat([]byte{modes.Cc[unix.VERASE]}, min(d.typed, maxLine))
	d.typed = 0
	return erases
}

func (d *discipline) send(parts ...[]byte) (err error) {
	if keys := bytes.Join(parts, nil); len(keys) > 0 {
		_, err = d.pty.master.Write(keys)
	}
	return err
}

// showSignalKeys turns the echo of what raise sends, a key and its erasure, into the usual ^C.
func showSignalKeys(output []byte) []byte {
	const erasure = "\b \b\b \b"
	if bytes.Contains(output, []byte(erasure)) {
		for _, key := range []byte{0x03, 0x1a, 0x1c} {
			output = bytes.ReplaceAll(output, append([]byte{key}, erasure...), []byte{'^', key + '@'})
		}
	}
	return output
}
