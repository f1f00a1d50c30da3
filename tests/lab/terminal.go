package lab

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
)

// Prompt is what a terminal's shell shows when it is ready.
const Prompt = "host$"

// Terminal is a tmux window of 80 by 24 with the user's shell in it.
type Terminal struct {
	u      *User
	socket string
	server *Process
}

var terminals atomic.Int64

// Terminal opens a terminal in the project and types command, unless that is empty.
// TERM is tmux-256color; another can be set on the command line.
func (u *User) Terminal(command string) *Terminal {
	u.T.Helper()
	t := &Terminal{u: u, socket: fmt.Sprintf("%s/tmux%d", u.Dir, terminals.Add(1))}
	conf := u.WriteFile(t.socket+".conf", "set -g status off\nset -g default-terminal tmux-256color\nset -g escape-time 0\nset -g remain-on-exit on\n")
	// In the foreground the server stays the test's child, which tells it from a process that was left behind.
	t.server = u.Start("tmux", "-u", "-S", t.socket, "-f", conf, "-D")
	u.T.Cleanup(t.Close)
	Eventually(u.T, "tmux listens", func() bool {
		return u.Exists(t.socket) && u.Run("tmux", "-N", "-S", t.socket, "start-server").Code == 0
	})
	t.Tmux("new-session", "-d", "-x", "80", "-y", "24", "env", "PS1="+Prompt+" ", "HISTFILE=", "bash", "--norc", "--noprofile")
	t.WaitFor(Prompt)
	if command != "" {
		t.Enter(command)
	}
	return t
}

// Tmux runs a tmux command on this terminal and returns its output, as in Tmux("display", "-p", "#{alternate_on}").
func (t *Terminal) Tmux(args ...string) string {
	t.u.T.Helper()
	return strings.TrimRight(t.u.Run("tmux", append([]string{"-u", "-N", "-S", t.socket}, args...)...).Expect(0).Stdout, "\n")
}

// Type types text as it stands.
func (t *Terminal) Type(text string) {
	t.u.T.Helper()
	if rest, ok := strings.CutSuffix(text, ";"); ok {
		text = rest + `\;` // tmux would take it for the end of its command
	}
	t.Tmux("send-keys", "-l", "--", text)
}

// Enter types a line.
func (t *Terminal) Enter(line string) {
	t.u.T.Helper()
	t.Type(line + "\r")
}

// Keys presses keys by their tmux names, such as "a", "Enter", "Escape" and "C-c".
func (t *Terminal) Keys(names ...string) {
	t.u.T.Helper()
	t.Tmux(append([]string{"send-keys"}, names...)...)
}

// Paste pastes text, in brackets if the program asked for them.
func (t *Terminal) Paste(text string) {
	t.u.T.Helper()
	t.Tmux("set-buffer", "--", text)
	t.Tmux("paste-buffer", "-p")
}

// Resize changes the window's size.
func (t *Terminal) Resize(columns, rows int) {
	t.u.T.Helper()
	t.Tmux("resize-window", "-x", strconv.Itoa(columns), "-y", strconv.Itoa(rows))
}

// Screen returns what is visible, with lines that the terminal wrapped joined again.
func (t *Terminal) Screen() string {
	t.u.T.Helper()
	return t.Tmux("capture-pane", "-p", "-J")
}

// WaitFor waits until every text is on the screen, and returns the screen. What was typed is on the screen too,
// so wait for something that the command line does not hold.
func (t *Terminal) WaitFor(texts ...string) string {
	t.u.T.Helper()
	return t.WaitUntil(fmt.Sprintf("shows %q", texts), func(screen string) bool {
		for _, text := range texts {
			if !strings.Contains(screen, text) {
				return false
			}
		}
		return true
	})
}

// WaitGone waits until text is off the screen.
func (t *Terminal) WaitGone(text string) string {
	t.u.T.Helper()
	return t.WaitUntil(fmt.Sprintf("no longer shows %q", text), func(screen string) bool { return !strings.Contains(screen, text) })
}

// WaitUntil waits until the screen satisfies condition, and returns it.
func (t *Terminal) WaitUntil(what string, condition func(screen string) bool) string {
	t.u.T.Helper()
	var screen string
	if !poll(func() bool { screen = t.Screen(); return condition(screen) }) {
		t.u.T.Fatalf("waited %v for a screen that %s:\n%s", waitLimit, what, screen)
	}
	return screen
}

// Close closes the window, which hangs up on the programs in it.
func (t *Terminal) Close() {
	if t.server.Running() {
		t.u.Run("tmux", "-N", "-S", t.socket, "kill-server")
		t.server.Wait()
	}
}
