// Package filter has a confined lazaret-console read a stream of a sandbox's. Its caller only carries the bytes.
package filter

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"lazaret/internal/agentreport"
	"lazaret/internal/escape"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/helper/child"
	"lazaret/lazaret-launch/internal/proto/screenfilter"
)

// Channel is the caller's end of a console's channel.
type Channel = wire.Conn[screenfilter.Reply, screenfilter.Request]

// Connect starts a console. end hangs up, and says how it ended. Package filtertest replaces it.
var Connect = func(mode screenfilter.Mode) (channel *Channel, end func() error, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	cmd, err := child.Confined(dirs.Dirs{Bin: filepath.Dir(self)}, screenfilter.Program, string(mode))
	if err != nil {
		return nil, nil, err
	}
	process, err := child.Start[screenfilter.Reply, screenfilter.Request](cmd, screenfilter.MaxFrame)
	if err != nil {
		return nil, nil, err
	}
	return process.Conn, process.Kill, nil
}

// Filter is one stream's console. Once that has failed, nothing gets through. It is safe for concurrent use, but the
// bytes that a method returns are valid only until the same method is called again.
type Filter struct {
	mu      sync.Mutex
	channel *Channel
	end     func() error
	failure error
	state   screenfilter.State
	shown   []byte
	log     logFile
}

// Start starts a console.
func Start(mode screenfilter.Mode) (*Filter, error) {
	channel, end, err := Connect(mode)
	if err != nil {
		return nil, fmt.Errorf("cannot start the terminal's filter: %w", err)
	}
	return &Filter{channel: channel, end: end}, nil
}

// Take returns what is safe to show of untrusted.
func (f *Filter) Take(untrusted []byte) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, zone := time.Now().Zone()
	f.shown, _ = f.call(screenfilter.Request{Op: screenfilter.Take, Zone: zone}, untrusted, f.shown)
	return f.shown
}

// Redraw returns what brings a fresh terminal to this one's state.
func (f *Filter) Redraw() []byte {
	redraw, _ := f.ask(screenfilter.Request{Op: screenfilter.Redraw})
	return redraw
}

// softReset is for a terminal whose modes are no longer known: main screen, no mouse or paste reports, and DECSTR.
const softReset = "\x1b[?1049l\x1b[?1000;1002;1003;1004;1006;2004l\x1b[<99u\x1b[!p"

// Undo returns what takes a terminal that showed this stream back to its usual modes.
func (f *Filter) Undo() []byte {
	undo, err := f.ask(screenfilter.Request{Op: screenfilter.Undo})
	if err != nil {
		return []byte(softReset)
	}
	return undo
}

// Resize follows a change of the terminal's size.
func (f *Filter) Resize(rows, columns int) {
	_, _ = f.ask(screenfilter.Request{Op: screenfilter.Resize, Rows: rows, Columns: columns})
}

// StartLog keeps the stream at path from now on, starting with what a redraw would show.
// heading is written first if the log holds an earlier run.
func (f *Filter) StartLog(path, heading string, rows, columns int) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer wire.CloseAll(file)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.log = logFile{path: path}
	request := screenfilter.Request{Op: screenfilter.StartLog, Rows: rows, Columns: columns, Heading: heading}
	_, err = f.call(request, nil, nil, file)
	return err
}

// CloseLog writes the log, if there is one, through to the disk. Its error says that some output is missing.
func (f *Filter) CloseLog() error {
	_, err := f.ask(screenfilter.Request{Op: screenfilter.CloseLog})
	return err
}

// Report is the console's word on what an agent said. It is the zero value if that makes no sense.
func (f *Filter) Report() agentreport.Report {
	untrusted, _ := f.ask(screenfilter.Request{Op: screenfilter.Report})
	report, err := wire.Decode[agentreport.Report](untrusted)
	if err != nil || !report.IsBounded() {
		return agentreport.Report{}
	}
	return report
}

// State is the console's word, as of its last reply.
func (f *Filter) State() screenfilter.State {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state
}

// Err says why nothing gets through any more.
func (f *Filter) Err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failure
}

// Close ends the console.
func (f *Filter) Close() {
	_ = f.end() // first, since a call may be waiting for it
	f.mu.Lock()
	defer f.mu.Unlock()
	f.log.dropDraft()
}

func (f *Filter) ask(request screenfilter.Request) ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.call(request, nil, nil)
}

func (f *Filter) call(request screenfilter.Request, data, buffer []byte, files ...*os.File) ([]byte, error) {
	if f.failure != nil {
		return nil, f.failure
	}
	reply, err := f.exchange(request, data, files)
	if err == nil {
		buffer, err = screenfilter.ReadBytes(f.channel, reply.Size, buffer)
	}
	if err != nil {
		f.failure = cmp.Or(f.end(), fmt.Errorf("%s has failed: %w", screenfilter.Program, err))
		return nil, f.failure
	}
	f.state = reply.State
	if reply.Error != "" {
		return nil, errors.New(escape.Text(reply.Error))
	}
	return buffer, nil
}

// exchange returns the last reply to a request.
func (f *Filter) exchange(request screenfilter.Request, data []byte, files []*os.File) (screenfilter.Reply, error) {
	request.Size = len(data)
	err := f.channel.Send(request, files...)
	if err == nil && len(data) > 0 {
		_, err = f.channel.Write(data)
	}
	for err == nil {
		var reply screenfilter.Reply
		if reply, err = f.channel.Recv(); err == nil && reply.Wants == "" {
			return reply, nil
		} else if err == nil {
			err = f.log.grant(f.channel, reply.Wants)
		}
	}
	return screenfilter.Reply{}, err
}
