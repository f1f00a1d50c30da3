// Package filterserver is the body of lazaret-console: it reads one stream, filters it, and keeps its log.
package filterserver

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/agentstream"
	"lazaret/lazaret-launch/internal/filter/recording"
	"lazaret/lazaret-launch/internal/filter/screen"
	"lazaret/lazaret-launch/internal/proto/screenfilter"
)

// Channel is the console's end.
type Channel = wire.Conn[screenfilter.Request, screenfilter.Reply]

type message struct {
	screenfilter.Request
	data  []byte
	files []*os.File
}

type server struct {
	caller *Channel
	filter func(untrusted []byte) []byte // one of these three, by the mode
	screen screen.Screen
	piped  screen.Piped
	typed  screen.Typed
	events agentstream.Reader
	zone   int
	log    *recording.Log // nil unless one is kept
}

var ops = map[screenfilter.Op]func(*server, message) ([]byte, error){
	screenfilter.Take:     (*server).take,
	screenfilter.Redraw:   func(s *server, _ message) ([]byte, error) { return s.screen.Redraw(), nil },
	screenfilter.Undo:     func(s *server, _ message) ([]byte, error) { return s.screen.Undo(), nil },
	screenfilter.Resize:   (*server).resize,
	screenfilter.StartLog: (*server).startLog,
	screenfilter.CloseLog: (*server).closeLog,
	screenfilter.Report:   (*server).report,
}

// Serve returns when the caller hangs up.
func Serve(caller *Channel, mode screenfilter.Mode) error {
	s := newServer(caller, mode)
	var m message
	for {
		var err error
		if m.Request, m.files, err = caller.RecvFiles(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if m.data, err = screenfilter.ReadBytes(caller, m.Size, m.data); err != nil {
			return err
		}
		if err := s.answer(ops[m.Op](s, m)); err != nil {
			return err
		}
	}
}

func newServer(caller *Channel, mode screenfilter.Mode) *server {
	s := &server{caller: caller}
	s.filter = s.screen.Filter
	switch mode {
	case screenfilter.Remembered:
		s.screen.Remember = true
	case screenfilter.Agent:
		s.screen.Remember = true
		s.events.Now = func() time.Time { return time.Now().In(time.FixedZone("", s.zone)) }
		s.filter = func(untrusted []byte) []byte { return s.screen.Filter(s.events.Read(untrusted)) }
	case screenfilter.Interactive:
	case screenfilter.Piped:
		s.filter = s.piped.Filter
	case screenfilter.Typed:
		s.filter = s.typed.Filter
	default:
		s.screen.Level = screen.Mute
	}
	return s
}

func (s *server) answer(data []byte, failure error) error {
	reply := screenfilter.Reply{Size: len(data), State: screenfilter.State{
		Alerts: s.screen.Alerts, Paste: s.screen.WantsPasteMarks(),
		Changed: s.piped.Changed(), Unfiltered: s.piped.Unfiltered(),
	}}
	if s.log != nil {
		reply.State.Height = s.log.Height()
	}
	if failure != nil {
		reply.Error = failure.Error()
	}
	err := s.caller.Send(reply)
	if err == nil && len(data) > 0 {
		_, err = s.caller.Write(data)
	}
	return err
}

func (s *server) take(m message) ([]byte, error) {
	s.zone = m.Zone
	shown := s.filter(m.data)
	if s.log != nil {
		s.log.Write(shown)
	}
	return shown, nil
}

func (s *server) report(message) ([]byte, error) {
	if last := s.screen.Filter(s.events.Flush()); s.log != nil {
		s.log.Write(last)
	}
	return json.Marshal(s.events.Report())
}

func (s *server) resize(m message) ([]byte, error) {
	if s.log != nil {
		s.log.Resize(m.Rows, m.Columns)
	}
	return nil, nil
}

func (s *server) startLog(m message) (_ []byte, err error) {
	if s.log, err = recording.Open(m.files[0], s.replaceLog, m.Rows, m.Columns); err != nil {
		return nil, err
	}
	if s.log.Continues() {
		s.log.Write([]byte(m.Heading))
	}
	s.log.Write(s.screen.Redraw())
	return nil, nil
}

func (s *server) closeLog(message) ([]byte, error) {
	log := s.log
	if log == nil {
		return nil, nil
	}
	s.log = nil
	return nil, log.Close()
}

// replaceLog is the log's recording.Replacer.
func (s *server) replaceLog(content io.Reader) (*os.File, error) {
	files, err := s.want(screenfilter.NewFile)
	if err != nil {
		return nil, err
	}
	if _, err = io.Copy(files[0], content); err == nil {
		_, err = s.want(screenfilter.Replace)
	}
	if err != nil {
		return nil, errors.Join(err, files[0].Truncate(0), files[0].Close())
	}
	return files[0], nil
}

func (s *server) want(what screenfilter.Want) ([]*os.File, error) {
	if err := s.caller.Send(screenfilter.Reply{Wants: what}); err != nil {
		return nil, err
	}
	answer, files, err := s.caller.RecvFiles()
	if err == nil && answer.Op != screenfilter.Granted {
		err = errors.New("cannot shorten the log")
	}
	return files, err
}
