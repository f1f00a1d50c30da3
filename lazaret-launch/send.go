package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/task"
)

func sendCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send NAME TEXT",
		Short: "Type a text and Enter into a sandbox's terminal",
		Long: `Type TEXT and Enter into a running sandbox's terminal, and fail unless a program reads them.
TEXT "-" is stdin, and "" is Enter alone. For an agent at work on a task, queue TEXT as a follow-up.`,
		Args: func(cmd *cobra.Command, args []string) error {
			return operands(2, 2)(cmd, withoutDashes(args))
		},
		ValidArgsFunction: a.completeSandbox,
		RunE: func(_ *cobra.Command, args []string) error {
			args = withoutDashes(args)
			return a.send(args[0], args[1])
		},
	}
	cmd.Flags().SetInterspersed(false) // the text may start with a dash
	return cmd
}

// withoutDashes drops a "--" between the name and the text.
func withoutDashes(args []string) []string {
	if len(args) > 2 && args[1] == "--" {
		return slices.Concat(args[:1], args[2:])
	}
	return args
}

func (a *app) send(name, argument string) error {
	text, err := readText(argument, task.MaxText)
	if err != nil {
		return err
	}
	if len(text) > task.MaxText {
		return fail.New("the text is too long to type", "copy it in as a file: "+program+" cp FILE "+name+":PATH")
	}
	record, _ := a.names().FindRecord(name) // without one, find says what is wrong
	if err := a.sendToTask(record, text); !errors.Is(err, outcome.ErrOver) {
		return err
	}
	m, err := a.names().Find(name)
	if err != nil {
		if record.Task || record.Job != nil {
			err = fail.Hint(err, fmt.Sprintf("to follow it up: %s %s --name %s --task TEXT", program, record.Profile,
				name))
		}
		return err
	}
	if argument == "-" {
		text = strings.TrimSuffix(text, "\n") // Enter follows anyway
	}
	keys := append([]byte{}, text...) // not nil, which would ask for nothing
	_, err = clientkeeper.Call(a.Dirs.Run, m.ID, clientkeeper.Request{Type: &keys})
	return err
}

// sendToTask queues the text for an agent that is at work on a task, and so reads no terminal.
func (a *app) sendToTask(record outcome.Record, text string) error {
	if !record.Job.IsActive() || record.Job.IsScript {
		return outcome.ErrOver
	}
	if err := task.CheckText(text); err != nil {
		return cli.UsageError{Err: err}
	}
	turn := outcome.Turn{By: outcome.ByUser, Text: []byte(text), Profile: record.Job.Seed.Profile}
	err := record.Folder(a.Dirs.State).FollowUp(turn)
	if err == nil {
		cli.Tell(task.FollowUpQueued(record.Name))
	}
	return err
}

// readText returns an argument as it is, or stdin for "-". It reads one byte more than limit, so that too much shows.
func readText(argument string, limit int64) (string, error) {
	if argument != "-" {
		return argument, nil
	}
	text, err := io.ReadAll(io.LimitReader(os.Stdin, limit+1))
	if err != nil {
		return "", fmt.Errorf("cannot read the text: %w", err)
	}
	return string(text), nil
}
