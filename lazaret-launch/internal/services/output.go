package services

import (
	"bytes"
	"io"
	"os"
	"strings"
	"sync"

	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/filter"
	"lazaret/lazaret-launch/internal/proto/screenfilter"
	"lazaret/lazaret-launch/internal/transcript"
)

// output writes what a service prints to its log.
type output struct {
	path    string
	reading sync.WaitGroup
	filter  *filter.Filter
}

func openOutput(path string) (*output, error) {
	started, err := filter.Start(screenfilter.Interactive)
	if err != nil {
		return nil, err
	}
	if err := started.StartLog(path, "", logRows, logColumns); err != nil {
		started.Close()
		return nil, err
	}
	return &output{path: path, filter: started}, nil
}

// follow takes a command's stdout and stderr, and closes them.
func (o *output) follow(streams []*os.File) {
	for _, stream := range streams {
		o.reading.Go(func() {
			defer wire.CloseAll(stream)
			_, _ = io.Copy(o, stream)
		})
	}
}

// Write supplies the carriage returns that a terminal's driver would.
func (o *output) Write(untrusted []byte) (int, error) {
	o.filter.Take(bytes.ReplaceAll(untrusted, []byte("\n"), []byte("\r\n")))
	return len(untrusted), nil
}

// last returns the end of this run's output, as plain text.
func (o *output) last() string {
	var text strings.Builder
	lines := min(lastLines, max(0, o.filter.State().Height))
	reader := transcript.Reader{Path: o.path, Out: &text, Tail: lines, Skipped: func() {}}
	_ = reader.Print() // the failure is reported without it
	return strings.TrimSpace(text.String())
}

// close is for when the container is dead.
func (o *output) close() error {
	o.reading.Wait()
	defer o.filter.Close()
	return o.filter.CloseLog()
}
