// Package pager shows a diff with the pager and the colours that the user's git would use.
package pager

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"lazaret/internal/fail"
	"lazaret/policy/gitconfig"
)

// ErrClosed says that the reader of the output has gone, as `head` does.
var ErrClosed = errors.New("the output was closed")

// Command returns the user's pager, in git's order of precedence, or "" for none.
func Command(config []gitconfig.Entry, lookUp func(variable string) (string, bool)) string {
	if gitconfig.False(config, "pager.diff") {
		return ""
	}
	command := "less"
	if value, set := lookUp("PAGER"); set {
		command = value
	}
	for _, e := range config {
		if e.Key == "core.pager" {
			command = e.Value
		}
	}
	if forDiff := gitconfig.Last(config, "pager.diff"); forDiff != "" && !gitconfig.True(config, "pager.diff") {
		command = forDiff
	}
	if value, set := lookUp("GIT_PAGER"); set {
		command = value
	}
	if command == "cat" {
		return ""
	}
	return command
}

// WantsColour follows color.diff, color.ui and NO_COLOR.
func WantsColour(config []gitconfig.Entry, onTerminal bool, getenv func(variable string) string) bool {
	key := "color.diff"
	if gitconfig.Last(config, key) == "" {
		key = "color.ui"
	}
	setting := strings.ToLower(gitconfig.Last(config, key))
	suits := onTerminal && getenv("NO_COLOR") == "" && getenv("TERM") != "dumb"
	return setting == "always" || suits && setting != "never" && !gitconfig.False(config, key)
}

// Spool returns a file in dir that has no name, and so cannot be left behind. The text is complete before the pager
// starts, so a reader who takes an hour keeps no sandbox alive and no work locked.
func Spool(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, ".pager-*")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

// Show runs the pager on a spooled text, in no project's directory. If there is no such program, it prints the text.
func Show(command string, text, out *os.File) error {
	if size, err := text.Seek(0, io.SeekEnd); err != nil || size == 0 {
		return err
	}
	if _, err := text.Seek(0, io.SeekStart); err != nil {
		return err
	}
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = "/", text, out, os.Stderr
	cmd.Env = append([]string{"LESS=FRX", "LV=-c"}, os.Environ()...) // the user's own values come later, and win
	if _, err := exec.LookPath(command); command != "less" || err == nil {
		_ = cmd.Run() // quitting early is no failure
		if status := cmd.ProcessState.ExitCode(); status != fail.ExitCannotRun && status != fail.ExitNotFound {
			return nil
		}
	}
	_, err := io.Copy(out, text)
	return err
}

// Output is a writer that gives up when its context ends, even if its reader has stopped reading.
type Output struct {
	ctx    context.Context
	out    io.Writer
	closed bool
}

// NewOutput wraps out.
func NewOutput(ctx context.Context, out io.Writer) *Output { return &Output{ctx: ctx, out: out} }

func (o *Output) Write(data []byte) (int, error) {
	written, own := make(chan error, 1), append([]byte(nil), data...)
	go func() {
		_, err := o.out.Write(own)
		written <- err
	}()
	select {
	case err := <-written:
		if o.closed = errors.Is(err, syscall.EPIPE); err != nil {
			return 0, err
		}
		return len(data), nil
	case <-o.ctx.Done():
		return 0, context.Cause(o.ctx)
	}
}

// Explain replaces the error of whatever was writing with ErrClosed, if that was the cause.
func (o *Output) Explain(err error) error {
	if o.closed {
		return ErrClosed
	}
	return err
}
