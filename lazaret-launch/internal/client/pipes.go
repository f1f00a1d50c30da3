package client

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/filter"
	"lazaret/lazaret-launch/internal/proto/screenfilter"
)

// pipes relays three separate streams. The sandbox never holds the user's own descriptors: through those it could
// reopen or seek a file, or drive a terminal.
type pipes struct {
	ended   *os.File // closing it tells the output goroutines that the command has ended
	watch   *os.File // the other end of ended
	outputs sync.WaitGroup
	sinks   [2]*sink
	filters [3]*filter.Filter // by descriptor; nil where no terminal is involved
	unread  chan error        // why the input could not be read
	input   *os.File
	warn    func(line string)
}

func startPipes(user Stdio, files []*os.File, patience *patience, say func(string)) (streams, error) {
	p := &pipes{input: user.In, unread: make(chan error, 1)}
	p.warn = func(line string) { patience.do(func() { say(line) }) }
	var err error
	if p.watch, p.ended, err = os.Pipe(); err != nil {
		return nil, err
	}
	for i, mode := range filterModes(user) {
		if mode == "" {
			continue
		}
		if p.filters[i], err = filter.Start(mode); err != nil {
			_, _ = p.closeFilters()
			return nil, err
		}
	}
	go p.feed(files[0], user.In)
	for i, to := range []*os.File{user.Out, user.Err} {
		out, screen := newSink(to, patience), p.filters[i+1]
		p.sinks[i] = out
		p.outputs.Go(func() {
			p.relay(out, files[i+1], through(screen))
			if isTerminal(to) {
				out.write(screen.Undo())
			}
		})
	}
	return p, nil
}

// filterModes says, by descriptor, how each stream is filtered.
func filterModes(user Stdio) (modes [3]screenfilter.Mode) {
	if isTerminal(user.In) {
		modes[0] = screenfilter.Typed
	}
	for i, to := range []*os.File{user.Out, user.Err} {
		if isTerminal(to) {
			modes[i+1] = screenfilter.Mute
		} else if isTerminal(user.In) && isPipe(to) {
			modes[i+1] = screenfilter.Piped
		}
	}
	return modes
}

func through(f *filter.Filter) func([]byte) []byte {
	if f == nil {
		return func(data []byte) []byte { return data }
	}
	return f.Take
}

// closeFilters returns what they found between them.
func (p *pipes) closeFilters() (found screenfilter.State, err error) {
	for _, f := range p.filters {
		if f != nil {
			found.Changed = found.Changed || f.State().Changed
			found.Unfiltered = found.Unfiltered || f.State().Unfiltered
			err = cmp.Or(err, f.Err())
			f.Close()
		}
	}
	return found, err
}

// isPipe allows for the shells that make a pipeline of sockets.
func isPipe(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

// feed copies the user's input. A failure is recorded before the command can see the end that it causes.
func (p *pipes) feed(to, from *os.File) {
	defer wire.CloseAll(to)
	pass, typed := through(p.filters[0]), isTerminal(from)
	buffer := make([]byte, chunk)
	for {
		n, err := retrying{from}.Read(buffer)
		if err != nil {
			// A terminal that has gone sends SIGHUP, and nohup leaves a null device that cannot be read.
			if !errors.Is(err, io.EOF) && !typed && !isNull(from) {
				p.unread <- fmt.Errorf("the command did not get all of its input: %w", err)
			}
			return
		}
		if _, err := to.Write(pass(buffer[:n])); err != nil {
			return // the command wants no more
		}
	}
}

func isNull(file *os.File) bool {
	info, err := file.Stat()
	null, nullErr := os.Stat(os.DevNull)
	return err == nil && nullErr == nil && os.SameFile(info, null)
}

// relay copies until the pipe ends or, once the command has ended, until it has copied what the pipe then held.
// A background process may keep the pipe open for ever.
func (p *pipes) relay(to *sink, from *os.File, pass func([]byte) []byte) {
	defer wire.CloseAll(from)
	source, stop := descriptor(from), descriptor(p.watch)
	buffer := make([]byte, chunk)
	for left := -1; left != 0; {
		if left < 0 {
			ready := []unix.PollFd{{Fd: int32(source), Events: unix.POLLIN}, {Fd: int32(stop), Events: unix.POLLIN}}
			if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
				continue
			}
			if ready[1].Revents != 0 {
				left, _ = unix.IoctlGetInt(source, unix.TIOCINQ)
				continue
			}
		}
		n, err := from.Read(buffer)
		if err != nil || !to.write(pass(buffer[:n])) {
			return
		}
		if left > 0 {
			left = max(0, left-n)
		}
	}
}

// discardAnswers keeps what a terminal has answered to unfiltered output from the user's shell.
func discardAnswers(tty *os.File) {
	time.Sleep(answerWait)
	// A job in the background would be stopped for this, and the input is not its own.
	fd := descriptor(tty)
	if group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil && group == unix.Getpgrp() {
		_ = unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH)
	}
}

func (p *pipes) say(line string, plain func(string)) { plain(line) }

func (p *pipes) close() error {
	wire.CloseAll(p.ended)
	p.outputs.Wait()
	wire.CloseAll(p.watch)
	found, filterErr := p.closeFilters()
	if found.Changed {
		p.warn("terminal commands were taken out of the piped output; for the exact bytes, add </dev/null")
	}
	if found.Unfiltered {
		discardAnswers(p.input)
	}
	errs := []error{filterErr, p.sinks[0].err, p.sinks[1].err}
	select {
	case err := <-p.unread:
		errs = append(errs, err)
	default:
	}
	var mildest error
	for _, err := range errs {
		if errors.Is(err, errReaderGone) {
			mildest = err
		} else if err != nil {
			return err
		}
	}
	return mildest
}
