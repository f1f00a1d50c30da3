package sandboxinit

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/keeperinit"
	"lazaret/internal/proto/wire"
)

// These tests run on the host. So they start no main session, whose end kills every process, and give no session a
// terminal through start, which replaces /dev/tty. The lab's tests do both.
const further = keeperinit.MainSession + 1

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run has a supervisor start a command with pipes, sends it a signal unless that is 0, and returns how it ended.
func run(t *testing.T, command clientkeeper.Command, signal unix.Signal, argv ...string) (string, uint8) {
	near, theirs, err := wire.SocketPair()
	must(t, err)
	far, err := wire.Socket(theirs)
	must(t, err)
	defer near.Close()
	defer far.Close()
	s := &supervisor{
		keeper:   wire.New[keeperinit.Order, keeperinit.Report](near, clientkeeper.MaxFrame),
		sessions: map[uint32]*session{},
		ports:    new(ports),
	}
	for _, arg := range argv {
		command.Argv = append(command.Argv, []byte(arg))
	}
	output, printed, err := os.Pipe()
	must(t, err)
	defer output.Close()
	null, err := os.Open(os.DevNull)
	must(t, err)
	s.obey(keeperinit.Order{Session: further, Start: &command}, []*os.File{null, printed, printed})
	s.obey(keeperinit.Order{Session: further, Signal: int(signal)}, nil)
	for len(s.sessions) > 0 {
		time.Sleep(time.Millisecond)
		s.reap()
	}
	report, err := wire.New[keeperinit.Report, keeperinit.Order](far, keeperinit.MaxReport).Recv()
	must(t, err)
	text, err := io.ReadAll(output)
	must(t, err)
	return string(text), report.Status
}

func TestASessionEndsWithItsCommandsStatus(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "plain"), nil, 0o600))
	command := clientkeeper.Command{Dir: dir + "/missing/below", Env: []string{"WORD=given", "PATH=.:/usr/bin:/bin"}}
	for _, c := range []struct {
		argv   []string
		signal unix.Signal
		says   string
		status uint8
	}{
		{[]string{"sh", "-c", "echo $WORD $PWD; exit 3"}, 0, "given " + dir + "\n", 3},
		{[]string{"sh", "-c", "kill -STOP $$; echo continued"}, 0, "continued", 0},
		{[]string{"sleep", "99"}, unix.SIGTERM, "", 143},
		{[]string{"absent"}, 0, "cannot run absent", 127},
		{[]string{"plain"}, 0, "permission denied", 126},
		{nil, 0, "", 0}, // a shell, which reads nothing
	} {
		if said, status := run(t, command, c.signal, c.argv...); !strings.Contains(said, c.says) || status != c.status {
			t.Errorf("%q said %q, with status %d", c.argv, said, status)
		}
	}
}

func TestTheKeepersVariablesWinAndLazaretsProgramsComeFirst(t *testing.T) {
	env := environment([]string{"A=image", "AB=kept", "PATH=/bin", "PWD=/"}, []string{"A=keeper"})
	if lookUp(env, "A") != "keeper" || lookUp(env, "AB") != "kept" || slices.Contains(env, "PWD=/") ||
		lookUp(env, "PATH") != plan.BinDir+":/bin" {
		t.Errorf("got %q", env)
	}
}

func TestATerminalCarriesKeysSizesAndTheLastOutput(t *testing.T) {
	keeper, stream, err := wire.SocketPair()
	must(t, err)
	defer keeper.Close()
	terminal, replica, err := openPTY(clientkeeper.Size{Rows: 24, Columns: 80}, stream)
	must(t, err)
	const script = `trap 'stty size' WINCH; stty size
		until [ "$line" = quit ]; do read line && echo "<$line>"; done; echo last`
	pid, err := syscall.ForkExec("/bin/sh", []string{"sh", "-c", script}, &syscall.ProcAttr{
		Env: os.Environ(), Files: slices.Repeat([]uintptr{replica.Fd()}, 3),
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: true},
	})
	must(t, err)
	defer replica.Close()
	terminal.relay(pid)

	must(t, keeper.SetDeadline(time.Now().Add(time.Minute)))
	exchange := func(keys, want string) {
		t.Helper()
		if keys != "" {
			_, err := keeper.Write([]byte(keys))
			must(t, err)
		}
		var seen []byte
		for one := make([]byte, 1); !strings.Contains(string(seen), want); seen = append(seen, one[0]) {
			if _, err := keeper.Read(one); err != nil {
				t.Fatalf("no %q in %q: %v", want, seen, err)
			}
		}
	}
	exchange("", "24 80")
	exchange("wrong\x15right\r", "<right>")
	terminal.resize(clientkeeper.Size{Rows: 30, Columns: 100}, pid)
	exchange("\r", "30 100")
	exchange("quit\r", "<quit>")
	_, err = unix.Wait4(pid, nil, 0, nil)
	must(t, err)
	terminal.close(0)
	exchange("", "last")
}

func TestTheEchoOfASignalKeyLooksAsOnLinux(t *testing.T) {
	if got := string(showSignalKeys([]byte("a\x03\b \b\b \bb"))); got != "a^Cb" {
		t.Errorf("got %q", got)
	}
}

func TestASignalKeyIsPlainInputInRawModeAndDiscardsALineOtherwise(t *testing.T) {
	terminal, replica, err := openPTY(clientkeeper.Size{Rows: 24, Columns: 80}, nil)
	must(t, err)
	defer wire.CloseAll(terminal.master, replica)
	unblocked, err := unix.Open(terminal.name, unix.O_RDONLY|unix.O_NOCTTY|unix.O_NONBLOCK, 0)
	must(t, err)
	defer unix.Close(unblocked)
	keys := &discipline{pty: terminal, replica: unblocked}
	setSignals := func(flags uint32) {
		modes, err := unix.IoctlGetTermios(unblocked, unix.TCGETS)
		must(t, err)
		modes.Lflag = modes.Lflag&^unix.ISIG | flags
		must(t, unix.IoctlSetTermios(unblocked, unix.TCSETS, modes))
	}
	for _, c := range []struct {
		flags       uint32
		typed, want string
	}{{0, "a\x03b\n", "a\x03b\n"}, {unix.ISIG, "a\x03b\n", "b\n"}} {
		setSignals(c.flags)
		_, err := keys.Write([]byte(c.typed))
		must(t, err)
		line := make([]byte, 16)
		n, err := replica.Read(line)
		if err != nil || string(line[:n]) != c.want {
			t.Errorf("%q was read as %q, %v", c.typed, line[:n], err)
		}
	}
}
