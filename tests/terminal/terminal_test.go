package terminal

import (
	"strings"
	"syscall"
	"testing"

	"lazaret/tests/lab"
)

const prompt = "/workspace#"

func TestMain(m *testing.M) { lab.Main(m) }

// keys shows each read of its terminal, and each signal, until it reads q.
const keys = `#!/usr/bin/python3
import os, signal, sys, termios, tty
for number in (signal.SIGINT, signal.SIGTSTP, signal.SIGWINCH):
    signal.signal(number, lambda n, _: os.write(1, b"<%s>" % signal.Signals(n).name.encode()))
saved = termios.tcgetattr(0)
if sys.argv[1] == "raw":
    tty.setraw(0)
os.write(1, b"listening\r\n")
while b"q" not in (data := os.read(0, 100)):
    os.write(1, b"[%s]" % data.hex().encode())
termios.tcsetattr(0, termios.TCSANOW, saved)
print("finished")
`

func shell(u *lab.User, command string) *lab.Terminal {
	term := u.Terminal(command)
	term.WaitFor(prompt)
	return term
}

// fresh clears the screen and types a line.
func fresh(term *lab.Terminal, line string) {
	term.Keys("C-l")
	term.WaitUntil("a clear screen", func(screen string) bool { return !strings.Contains(strings.TrimSpace(screen), "\n") })
	term.Enter(line)
}

func TestShellIsAsOnTheHost(t *testing.T) {
	lab.Each(t, func(t *testing.T, u *lab.User) {
		u.WriteFile("keys", keys)
		term := shell(u, "lazaret-launch shell")
		term.Enter(`tty; stty size; printf '\033[31mred\033[m\n'`)
		term.WaitFor("/dev/pts/0", "24 80\nred")
		if !strings.Contains(term.Tmux("capture-pane", "-p", "-e"), "\x1b[31mred") {
			t.Error("no colour")
		}

		fresh(term, `python3 -c 'import getpass; print(getpass.getpass("word"+"?")[::-1])' </dev/null`)
		term.WaitFor("word?")
		term.Enter("hunter2")
		if screen := term.WaitFor("2retnuh"); strings.Contains(screen, "hunter2") {
			t.Errorf("the password was echoed:\n%s", screen)
		}

		fresh(term, "./keys raw")
		term.WaitFor("listening")
		for key, code := range map[string]string{"C-c": "[03]", "C-z": "[1a]", "C-p": "[10]", "C-q": "[11]"} {
			term.Keys(key)
			if screen := term.WaitFor(code); strings.Contains(screen, "<SIG") {
				t.Errorf("%s raised a signal in raw mode:\n%s", key, screen)
			}
		}
		term.Resize(100, 30)
		term.WaitFor("<SIGWINCH>")
		term.Keys("q")
		term.WaitFor("finished\n[lazaret")

		fresh(term, "stty size; ./keys cooked")
		term.WaitFor("30 100", "listening")
		term.Keys("x", "C-c")
		term.WaitFor("^C<SIGINT>")
		term.Keys("y", "C-u", "a", "Enter")
		term.WaitFor("[610a]")
		term.Enter("q")
		term.WaitFor("finished\n[lazaret")

		fresh(term, `sh -c 'echo a"sleep"; exec sleep 1000'`)
		term.WaitFor("asleep")
		term.Keys("Enter", "C-z") // the unread line must not hold the key up
		term.WaitFor("Stopped")
		fresh(term, "kill %1; seq 500 600 | less")
		term.WaitFor("500\n501")
		term.Keys("G")
		term.WaitFor("600\n(END)")
		term.Keys("q")
		term.WaitGone("(END)")
		term.Enter("exit 3")
		term.WaitFor("exit\n", "\n"+lab.Prompt)
		term.Enter("echo status=$?")
		term.WaitFor("status=3")
	})
}

func TestTerminfoKnownOnlyToTheHost(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Config("[profiles.debian]\nimage = '" + lab.BaseImage + "'")
	for name, how := range map[string][2]string{
		"xterm-kitty":   {"~/kitty", "TERMINFO=~/kitty"},
		"xterm-ghostty": {"~/ghostty", "TERMINFO_DIRS=/none:$HOME/ghostty"},
		"alacritty":     {"~/.terminfo", ""},
	} {
		u.WriteFile("source", name+"|made for a test,\n\tcolors#123, use=xterm,\n")
		u.Sh("mkdir -p " + how[0] + "; tic -o " + how[0] + " source")
		u.Terminal(how[1]+" TERM="+name+` lazaret-launch debian -- sh -c 'tput colors; touch $TERMINFO/new'`).
			WaitFor("123\n", "Read-only file system")
	}
}

func TestProgramThatStopsItselfGoesOn(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.WriteFile("stops", "#!/bin/sh\nkill -STOP $$; echo leader\nsh -c 'kill -STOP $$; echo child'\nkill -TSTP 0; echo group\n")
	u.Terminal("lazaret-launch shell -- ./stops").WaitFor("leader\nchild\ngroup\n")
}

// agent takes over the terminal as a full-screen agent does, and never gives it back.
const agent = `#!/usr/bin/python3
import os, signal, tty
def draw(*_):
    size = os.get_terminal_size()
    os.write(1, b"\033[2J\033[Hdrawn at %d %d" % (size.lines, size.columns))
signal.signal(signal.SIGWINCH, draw)
tty.setraw(0)
os.write(1, b"\033[?1049h\033[?25l\033[?1000h\033[>1u")
draw()
while os.read(0, 1) != b"k":
    pass
os.kill(os.getpid(), signal.SIGKILL)
`

func modes(term *lab.Terminal) string {
	return strings.TrimSpace(term.Tmux("display", "-p", "#{alternate_on}#{cursor_flag}#{mouse_any_flag}"))
}

func expectRestored(t *testing.T, u *lab.User, term *lab.Terminal) {
	t.Helper()
	lab.Eventually(t, "the terminal's modes to be restored", func() bool { return modes(term) == "010" })
	lab.Eventually(t, "the line settings to be restored", func() bool {
		return u.Sh("stty -g < "+strings.TrimSpace(term.Tmux("display", "-p", "#{pane_tty}")))+"\n" == u.ReadFile("~/before")
	})
}

// watched runs a command under a shell that, unlike bash, would not itself repair the terminal.
func watched(u *lab.User, command string) *lab.Terminal {
	term := u.Terminal(`sh -c 'stty -g > ~/before; ` + command + `; echo status=$?; sleep 1000'`)
	term.WaitFor("drawn at 24 80")
	if modes(term) != "101" {
		u.T.Fatal("control: the agent did not change the terminal's modes")
	}
	return term
}

func TestDetachAndAttach(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.WriteFile("agent", agent)
	first := watched(u, "lazaret-launch shell -- ./agent")
	first.Tmux("send-keys", "-l", "\x1b[92;5u") // Ctrl-\ as Kitty encodes it
	first.WaitFor("lazaret-launch attach shell", "status=0")
	expectRestored(t, u, first)
	first.Close()

	second := watched(u, "lazaret-launch attach")
	third := u.Terminal("")
	third.Resize(90, 20)
	third.Enter("lazaret-launch attach shell")
	third.WaitFor("drawn at 20 90")
	second.WaitFor("another terminal has attached")
	expectRestored(t, u, second)
	third.Close() // which only detaches

	last := watched(u, "lazaret-launch attach shell")
	last.Keys("k")
	last.WaitFor("status=137")
	expectRestored(t, u, last)
	u.NothingLeft()
}

func TestTerminalIsRestoredWhateverDies(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.WriteFile("agent", agent)
	for _, victim := range []string{"lazaret-launch", "lazaret-keeper", "runsc-sandbox"} {
		term := watched(u, "lazaret-launch shell -- ./agent")
		for _, p := range lab.Processes(victim) {
			isLauncher := strings.HasSuffix(p.Args[0], "lazaret-launch") && p.Args[1] == "shell"
			if victim != "lazaret-launch" || isLauncher {
				_ = syscall.Kill(p.PID, syscall.SIGKILL)
			}
		}
		expectRestored(t, u, term)
		term.Close()
		u.NothingLeft()
	}
}

func TestClosedTerminalEndsTheSandbox(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	shell(u, "lazaret-launch shell").Close()
	u.NothingLeft()
}

func TestDetachedCommandNeverBlocksAndExecHasItsOwnTerminal(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Launch("shell", "-d", "--", "sh", "-c", "seq 300000; touch done; sleep 1000").Expect(0)
	lab.Eventually(t, "2 MB of output that nobody reads", func() bool { return u.Exists("done") })
	u.Terminal("lazaret-launch attach").WaitFor("299999\n300000")

	term := shell(u, "lazaret-launch exec shell")
	term.Enter(`echo "on $(tty)" > /dev/tty; exit 5`)
	term.WaitFor("on /dev/pts/1", "\n"+lab.Prompt)
	term.Enter("echo status=$?")
	term.WaitFor("status=5")
}

func TestOutputCannotReadTheClipboard(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.WriteFile("ask", "#!/bin/bash\nprintf '\\033]52;c;?\\a\\033[c'; read -rsd c reply; echo \"reply of ${#reply}: ${reply//$'\\033'/}.\"\n")
	term := u.Terminal("")
	term.Tmux("set", "-s", "set-clipboard", "on")
	term.Tmux("set-buffer", "abc")
	term.Enter("./ask")
	term.WaitFor("]52;") // the control: on the host the terminal answers
	term.Close()
	term = u.Terminal("")
	term.Tmux("set", "-s", "set-clipboard", "on")
	term.Tmux("set-buffer", "abc")
	term.Enter("lazaret-launch shell -- ./ask")
	if screen := term.WaitFor("reply of"); strings.Contains(screen, "]52;") {
		t.Errorf("the clipboard was read:\n%s", screen)
	}
}

func TestATerminalFloodIsHeldInBoundedMemory(t *testing.T) {
	const flood = `until [ -e go ]; do sleep 0.1; done
		for start in '' '\033]52;c;' '\033P' '\033[' '\033[?1049h'; do printf "$start"; head -c 20M /dev/zero | tr '\0' 1; printf '\030'; done
		seq 5000 60000 | sed 's/.*/\x1b[?&h\x1b[>1u/'; echo; echo survived; touch done; sleep 1000`
	u := lab.New(t, lab.Podman4)
	u.Launch("shell", "-d", "--", "sh", "-c", flood).Expect(0)
	keeper := u.Keeper("shell")
	u.CapMemory(keeper, 64)
	u.WriteFile("go", "")
	u.Inside("shell", "echo another sandbox").Expect(0, "another sandbox")
	lab.Eventually(t, "100 MB of output", func() bool { return u.Exists("done") })
	if peak := keeper.PeakMemory(t); peak > 40 {
		t.Errorf("the keeper peaked at %.0f MB", peak)
	}
	u.Terminal("lazaret-launch attach shell").WaitFor("survived")
}
