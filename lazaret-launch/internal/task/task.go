// Package task turns the text of a task into a command line and a name, and writes what an agent is told of its
// sandbox. It touches nothing.
package task

import (
	"fmt"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
)

const (
	// MaxText is the longest argument that Linux and gVisor take.
	MaxText = 128<<10 - 1
	// maxStem leaves room in a name for a number.
	maxStem   = 24
	maxNumber = 9999
)

var errTooLong = fail.New("the task does not fit in one argument, which ends at 128 KiB",
	"put the details in a file, mount that with --mount, and name it in the task")

// CheckText refuses a text that cannot be one argument.
func CheckText(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return fail.New("the task is empty", `give its text after --task, or "-" to read it from stdin`)
	case len(text) > MaxText:
		return errTooLong
	case strings.ContainsRune(text, 0):
		return fail.New("the task holds a NUL byte, which no argument can", "give it as plain text, in UTF-8")
	}
	return nil
}

// Command returns the command line that gives p's program the task. A profile with neither a command nor arguments
// for tasks is a shell, and runs the text.
func Command(p plan.Plan, text string, followUp bool) ([]string, error) {
	args, key := p.TaskArgs, "task_args"
	isDefault := func(args []string) bool { return slices.Equal(args, []string{plan.TaskToken}) }
	if followUp && !isDefault(p.FollowUpArgs) {
		args, key = p.FollowUpArgs, "follow_up_args"
	}
	if len(args) == 0 {
		return nil, fail.New(fmt.Sprintf("profiles.%s.%s is empty, so the task's text would be lost", p.Profile, key),
			`write, for example, ["-p", "{task}"]`)
	}
	command := slices.Clone(p.Command)
	if len(command) == 0 && isDefault(args) {
		command = []string{"/bin/sh", "-c", "--"}
	}
	for _, arg := range args {
		if arg = strings.ReplaceAll(arg, plan.TaskToken, text); len(arg) > MaxText {
			return nil, errTooLong
		}
		command = append(command, arg)
	}
	return command, nil
}

// RunsAsScript reports whether p's program would run a task's text, rather than read it.
func RunsAsScript(p plan.Plan) bool {
	argv, _ := Command(p, plan.TaskToken, true)
	argv = slices.DeleteFunc(argv, func(word string) bool { return word == "--" })
	at := slices.IndexFunc(argv, func(word string) bool { return strings.Contains(word, plan.TaskToken) })
	isInterpreter := func(word string) bool { return interpreter.MatchString(path.Base(word)) }
	return at <= 0 || scriptFlag.MatchString(argv[at-1]) && slices.ContainsFunc(argv[:at], isInterpreter)
}

var (
	interpreter = regexp.MustCompile(`^([a-z]*sh|python[0-9.]*|node|perl|ruby|php|lua)$`)
	scriptFlag  = regexp.MustCompile(`^(-[a-z]*[cer]|--eval|--command)$`)
)

var fillers = strings.Fields("a an the please to of in on for and")

// Names yields the names that a task with this text could have: its first words, and then those with a number.
func Names(text string) iter.Seq[string] {
	stem := ""
	isSeparator := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), isSeparator) {
		if slices.Contains(fillers, word) {
			continue
		}
		if stem == "" {
			stem = word[:min(len(word), maxStem)]
		} else if len(stem)+1+len(word) <= maxStem {
			stem += "-" + word
		} else {
			break
		}
	}
	if stem == "" {
		stem = "task"
	}
	return func(yield func(string) bool) {
		name := stem
		for n := 2; n <= maxNumber && yield(name); n++ {
			name = fmt.Sprintf("%s-%d", stem, n)
		}
	}
}
