// Package cli is how a verb speaks to the user and ends, in whichever program it runs.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"lazaret/internal/fail"
)

// Program is the name that the user typed.
const Program = "lazaret-launch"

// ExitStatus ends the program with a status and no message.
type ExitStatus int

func (s ExitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// UsageError is a mistake on the command line.
type UsageError struct{ Err error }

func (u UsageError) Error() string { return u.Err.Error() }
func (u UsageError) Unwrap() error { return u.Err }

// Exit ends the program as err says.
func Exit(err error) {
	if status, ok := errors.AsType[ExitStatus](err); ok || err == nil {
		os.Exit(int(status))
	}
	fail.Print(os.Stderr, Program, err)
	if _, ok := errors.AsType[UsageError](err); ok {
		os.Exit(fail.ExitUsage)
	}
	os.Exit(fail.ExitLazaret)
}

// Tell writes one message, escaped.
func Tell(text string) { fail.Say(os.Stderr, Program, text) }

// TellAll writes each line as a message.
func TellAll(lines []string) {
	for _, line := range lines {
		Tell(line)
	}
}

// CanAsk reports whether there is a terminal to ask on.
func CanAsk() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
}

// AskLine reads a byte at a time, so that what is typed after the answer is left for the sandbox.
// The end of input reads as "no".
func AskLine(question string) string {
	fmt.Fprint(os.Stderr, question)
	var answer []byte
	for b := make([]byte, 1); ; answer = append(answer, b[0]) {
		if _, err := os.Stdin.Read(b); err != nil {
			fmt.Fprintln(os.Stderr)
			return "no"
		}
		if b[0] == '\n' || b[0] == '\r' {
			return strings.ToLower(strings.TrimSpace(string(answer)))
		}
	}
}

// IsYes judges an answer of AskLine.
func IsYes(answer string) bool { return answer == "y" || answer == "yes" }

// Confirm asks a question, unless --yes has answered it. refused says what then did not happen.
func Confirm(yes bool, question, refused string) error {
	switch {
	case yes:
	case !CanAsk():
		return fail.New(refused+": there is no terminal to ask on", "if that is what you want, add --yes")
	case !IsYes(AskLine(question + " [y/N] ")):
		return fail.New(refused, "")
	}
	return nil
}

// AsExit gives main a command's status, unless Lazaret itself has failed.
func AsExit(status int, err error) error {
	if err != nil || status == 0 {
		return err
	}
	return ExitStatus(status)
}

// Warn tells of an error, if there is one, that the verb goes on after.
func Warn(err error) {
	if err != nil {
		Tell("warning: " + err.Error())
	}
}

// ReadText returns an argument as it is, or stdin for "-". It reads one byte more than limit, so that too much shows.
func ReadText(argument string, limit int64) (string, error) {
	if argument != "-" {
		return argument, nil
	}
	text, err := io.ReadAll(io.LimitReader(os.Stdin, limit+1))
	if err != nil {
		return "", fmt.Errorf("cannot read the text: %w", err)
	}
	return string(text), nil
}
