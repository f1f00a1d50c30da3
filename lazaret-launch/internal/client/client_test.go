package client

import (
	"bytes"
	"errors"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string, flag int) *os.File {
	file, err := os.OpenFile(path, flag|unix.O_NOCTTY, 0o600)
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { wire.CloseAll(r, w) })
	return r, w
}

// pty returns the emulator's end of a terminal, and the program's.
func pty(t *testing.T) (emulator, tty *os.File) {
	emulator = open(t, "/dev/ptmx", os.O_RDWR)
	must(t, unix.IoctlSetPointerInt(descriptor(emulator), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(descriptor(emulator), unix.TIOCGPTN)
	must(t, err)
	must(t, unix.IoctlSetWinsize(descriptor(emulator), unix.TIOCSWINSZ, &unix.Winsize{Row: 30, Col: 100}))
	return emulator, open(t, "/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR)
}

func write(t *testing.T, to io.Writer, text string) {
	t.Helper()
	_, err := io.WriteString(to, text)
	must(t, err)
}

func readUntil(t *testing.T, from io.Reader, end string) string {
	t.Helper()
	var text []byte
	for one := make([]byte, 1); !bytes.HasSuffix(text, []byte(end)); text = append(text, one[0]) {
		if _, err := from.Read(one); err != nil {
			t.Fatalf("no %q after %q: %v", end, text, err)
		}
	}
	return string(text)
}

// rig runs a Session, and lets the test play the keeper and the command.
type rig struct {
	t       *testing.T
	keeper  *clientkeeper.Server
	signals chan os.Signal
	said    chan string
	done    chan result
	stdin   *os.File // the command's ends
	stdout  *os.File
}

func newRig(t *testing.T, s *Session) *rig {
	ours, theirs, err := wire.Pair()
	must(t, err)
	near, err := wire.Socket(ours)
	must(t, err)
	far, err := wire.Socket(theirs)
	must(t, err)
	r := &rig{
		t: t, keeper: wire.New[clientkeeper.Request, clientkeeper.Reply](far, clientkeeper.MaxFrame),
		signals: make(chan os.Signal), said: make(chan string, 10), done: make(chan result, 1),
	}
	for _, stream := range []**os.File{&s.Stdio.In, &s.Stdio.Out, &s.Stdio.Err} {
		if *stream == nil {
			*stream = open(t, os.DevNull, os.O_RDWR)
		}
	}
	s.Keeper = wire.New[clientkeeper.Reply, clientkeeper.Request](near, clientkeeper.MaxFrame)
	s.Signals, s.Say = r.signals, func(line string) { r.said <- line }
	go func() {
		status, err := s.Run()
		r.done <- result{status, err}
	}()
	t.Cleanup(func() { _ = far.Close() })
	return r
}

func withPipes(t *testing.T, s *Session) *rig {
	r := newRig(t, s)
	stdin, feed := pipe(t)
	output, stdout := pipe(t)
	errorOutput, _ := pipe(t)
	must(t, r.keeper.Send(clientkeeper.Reply{Started: "box"}, feed, output, errorOutput))
	wire.CloseAll(feed, output, errorOutput)
	r.stdin, r.stdout = stdin, stdout
	return r
}

func (r *rig) exit(status int) { must(r.t, r.keeper.Send(clientkeeper.Reply{Exit: &status})) }

func (r *rig) result() result {
	r.t.Helper()
	select {
	case got := <-r.done:
		return got
	case <-time.After(time.Minute):
		r.t.Fatal("the session did not end")
		return result{}
	}
}

func (r *rig) expect(status int) {
	r.t.Helper()
	if got := r.result(); got.status != status || got.err != nil {
		r.t.Fatalf("got status %d and error %v, want status %d", got.status, got.err, status)
	}
}

// request skips those that every start on a terminal sends.
func (r *rig) request() clientkeeper.Request {
	for {
		request, files, err := r.keeper.RecvFiles()
		must(r.t, err)
		if wire.CloseAll(files...); request.Modes == nil && request.Resize == nil {
			return request
		}
	}
}

func TestPipesCarryEveryByteAndTheStatus(t *testing.T) {
	const data = "a\x1b]52;c;?\a\x1b[c\x05b"
	in, typist := pipe(t)
	reader, out := pipe(t)
	r := withPipes(t, &Session{Stdio: Stdio{In: in, Out: out}})
	write(t, typist, data)
	write(t, r.stdout, readUntil(t, r.stdin, "b"))
	r.exit(3)
	r.expect(3)
	if got := readUntil(t, reader, "b"); got != data {
		t.Errorf("got %q", got)
	}
}

func TestOutputThatCannotBeWrittenIsAnError(t *testing.T) {
	r := withPipes(t, &Session{Stdio: Stdio{Out: open(t, "/dev/full", os.O_WRONLY)}})
	write(t, r.stdout, "result")
	r.exit(0)
	if got := r.result(); !errors.Is(got.err, unix.ENOSPC) {
		t.Errorf("got %+v", got)
	}
}

func TestAReaderThatHasGoneGivesTheStatusOfSIGPIPE(t *testing.T) {
	reader, out := pipe(t)
	must(t, reader.Close())
	r := withPipes(t, &Session{Stdio: Stdio{Out: out}})
	write(t, r.stdout, "result")
	r.exit(0)
	r.expect(141)
}

func TestInputThatCannotBeReadIsAnError(t *testing.T) {
	for path, want := range map[string]error{t.TempDir(): unix.EISDIR, os.DevNull: nil} {
		flag := os.O_RDONLY
		if want == nil {
			flag = os.O_WRONLY // as nohup leaves it
		}
		r := withPipes(t, &Session{Stdio: Stdio{In: open(t, path, flag)}})
		_, err := io.ReadAll(r.stdin)
		must(t, err)
		r.exit(0)
		if got := r.result(); !errors.Is(got.err, want) {
			t.Errorf("%s: got %+v", path, got)
		}
	}
}

func TestASignalEndsTheWaitForAStalledReader(t *testing.T) {
	_, out := pipe(t)
	r := withPipes(t, &Session{Stdio: Stdio{Out: out}, Owner: true})
	write(t, r.stdout, strings.Repeat("x", 100<<10)) // more than one pipe holds
	r.exit(0)
	r.signals <- unix.SIGTERM
	r.expect(143)
}

func TestSignalsReachTheCommand(t *testing.T) {
	r := withPipes(t, &Session{Owner: true})
	_, err := io.ReadAll(r.stdin) // the session has started
	must(t, err)
	for _, step := range []struct {
		signal unix.Signal
		stop   bool
	}{{unix.SIGUSR1, false}, {unix.SIGINT, false}, {unix.SIGINT, true}, {unix.SIGTERM, true}} {
		r.signals <- step.signal
		if got := r.request(); got.Signal != int(step.signal) || got.Stop != step.stop {
			t.Errorf("%v became %+v", step.signal, got)
		}
	}
	r.exit(7)
	r.expect(7)
}

func TestASignalCancelsALaunchAndALostKeeperIsAnError(t *testing.T) {
	r := newRig(t, &Session{})
	r.signals <- unix.SIGINT
	r.expect(130)

	r = withPipes(t, &Session{})
	must(t, r.keeper.Close())
	if got := r.result(); !errors.Is(got.err, clientkeeper.ErrKeeperLost) {
		t.Errorf("got %+v", got)
	}
}

func TestWithOnlyTheOutputPipedNoQueryGoesOutAndNoAnswerComesIn(t *testing.T) {
	emulator, tty := pty(t)
	reader, out := pipe(t)
	r := withPipes(t, &Session{Stdio: Stdio{In: tty, Out: out, Err: tty}})
	write(t, r.stdout, "a\x1b]52;c;?\a\x1b[cb")
	if got := readUntil(t, reader, "b"); got != "ab" {
		t.Errorf("the pipe got %q", got)
	}
	write(t, emulator, "\x1b]52;c;YWJj\atyped\n")
	if got := readUntil(t, r.stdin, "\n"); got != "typed\n" {
		t.Errorf("the command got %q", got)
	}
	r.exit(0)
	r.expect(0)
	if line := <-r.said; !strings.Contains(line, "taken out") {
		t.Errorf("the user was told %q", line)
	}
}

func TestATerminalIsRawWhileAttachedAndRestoredAfter(t *testing.T) {
	emulator, tty := pty(t)
	before, err := unix.IoctlGetTermios(descriptor(tty), unix.TCGETS)
	must(t, err)
	key, err := ParseDetachKey("")
	must(t, err)
	s := &Session{Stdio: Stdio{In: tty, Out: tty}, DetachKey: key}
	if size := s.Stdio.Size(); *size != (clientkeeper.Size{Rows: 30, Columns: 100}) {
		t.Errorf("the size is %v", size)
	}
	r := newRig(t, s)
	command, theirs, err := wire.Pair()
	must(t, err)
	defer wire.CloseAll(command, theirs)
	must(t, r.keeper.Send(clientkeeper.Reply{Started: "box"}, theirs))
	write(t, command, "\x1b[?25l\x1b]52;c;?\aready")
	if got := readUntil(t, emulator, "ready"); got != "\x1b[?25lready" {
		t.Errorf("the terminal got %q", got)
	}
	must(t, r.keeper.Send(clientkeeper.Reply{Notes: []string{"a note"}}))
	if line := <-r.said; line != "a note" {
		t.Errorf("the user was told %q", line)
	}
	for raw := false; !raw; runtime.Gosched() { // the terminal is not raw while a note is written
		now, err := unix.IoctlGetTermios(descriptor(tty), unix.TCGETS)
		must(t, err)
		raw = now.Lflag&unix.ISIG == 0
	}
	write(t, emulator, "\x03")
	readUntil(t, command, "\x03")
	write(t, emulator, "\x1c")
	if got := r.request(); !got.Detach {
		t.Errorf("the detach key became %+v", got)
	}
	r.exit(0)
	r.expect(0)
	readUntil(t, emulator, "\x1b[?25h")
	if after, err := unix.IoctlGetTermios(descriptor(tty), unix.TCGETS); err != nil || *after != *before {
		t.Errorf("the line settings are %+v, and were %+v (%v)", after, before, err)
	}
}
