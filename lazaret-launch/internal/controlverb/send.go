package controlverb

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/outcome"
	"lazaret/internal/state/outcome/duty"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/proto/launchcontrol"
	"lazaret/lazaret-launch/internal/task"
)

func (v view) send(_ context.Context, operands []string, _ launchcontrol.Flags) error {
	name, argument := operands[0], operands[1]
	text, err := cli.ReadText(argument, task.MaxText)
	if err != nil {
		return err
	}
	if len(text) > task.MaxText {
		return fail.New("the text is too long to type", "copy it in as a file: "+cli.Program+" cp FILE "+name+":PATH")
	}
	record, _ := v.FindRecord(name) // without one, find says what is wrong
	if err := v.sendToTask(record, text); !errors.Is(err, duty.ErrOver) {
		return err
	}
	m, err := v.Find(name)
	if err != nil {
		if record.Task || record.Job != nil {
			err = fail.Hint(err, fmt.Sprintf("to follow it up: %s %s --name %s --task TEXT",
				cli.Program, record.Profile, name))
		}
		return err
	}
	if argument == "-" {
		text = strings.TrimSuffix(text, "\n") // Enter follows anyway
	}
	keys := append([]byte{}, text...) // not nil, which would ask for nothing
	_, err = clientkeeper.Call(v.Dirs.Run, m.ID, clientkeeper.Request{Type: &keys})
	return err
}

// sendToTask queues the text for an agent that is at work on a task, and so reads no terminal.
func (v view) sendToTask(record outcome.Record, text string) error {
	if !record.Job.IsActive() || record.Job.IsScript {
		return duty.ErrOver
	}
	if err := task.CheckText(text); err != nil {
		return cli.UsageError{Err: err}
	}
	turn := outcome.Turn{By: outcome.ByUser, Text: []byte(text), Profile: record.Job.Seed.Profile}
	err := duty.FollowUp(record.Folder(v.Dirs.State), turn)
	if err == nil {
		cli.Tell(task.FollowUpQueued(record.Name))
	}
	return err
}
