package trial

import (
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"lazaret/internal/escape"
)

// maxOutput is how much of the end of the tests' output is kept.
const maxOutput = 8 << 10

// tail keeps the end of a sandbox's output. It is safe for concurrent use.
type tail struct {
	mu        sync.Mutex
	untrusted []byte
	heard     time.Time // when the command began, or last printed; zero before
}

// silence is how long the command has printed nothing.
func (t *tail) silence() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.heard.IsZero() {
		return 0
	}
	return time.Since(t.heard)
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.heard.IsZero() {
		t.heard = time.Now()
	}
	t.untrusted = append(t.untrusted, data...)
	if extra := len(t.untrusted) - maxOutput; extra > 0 {
		t.untrusted = append(t.untrusted[:0], t.untrusted[extra:]...)
	}
	return len(data), nil
}

func (t *tail) drain(stream *os.File) {
	defer stream.Close()
	_, _ = io.Copy(t, stream) // what has come is all that there is
}

func (t *tail) note(lines ...string) {
	for _, line := range lines {
		_, _ = io.WriteString(t, "\n"+line+"\n")
	}
}

// begin is for when the command starts. It drops what came before.
func (t *tail) begin() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.untrusted, t.heard = nil, time.Now()
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

// String returns the lines, escaped.
func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var lines []string
	for line := range strings.Lines(colour.ReplaceAllString(string(t.untrusted), "")) {
		line = strings.TrimRight(line, "\r\n ")
		line = line[strings.LastIndexByte(line, '\r')+1:] // a progress bar draws over itself
		lines = append(lines, escape.Output(line))
	}
	return strings.Trim(strings.Join(lines, "\n"), "\n")
}
