package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/agentbroker"
	"lazaret/internal/proto/brokerapprover"
	"lazaret/internal/state/event"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-approve/internal/hostexec"
	"lazaret/lazaret-approve/internal/prompt"
	"lazaret/policy/command"
)

// runCommand takes a request for a host command from its text to its result.
func (r *request) runCommand(ctx context.Context) brokerapprover.Result {
	if asked, ok := r.asPush(); ok {
		return r.push(ctx, asked)
	}
	writable := r.writable()
	c, err := r.resolve(r.subject, writable)
	if errors.Is(err, hostexec.ErrNotFound) {
		return r.refuse(agentbroker.NotFound, err)
	} else if errors.Is(err, errMoved) {
		return r.refuse(agentbroker.Unavailable, err)
	} else if err != nil {
		return r.refuse(agentbroker.Invalid, err)
	}

	verdict := command.Judge(r.rules, r.subject, c.Argv())
	switch {
	case !verdict.Automatic:
	case c.Planted() != "":
		verdict.Demotion = "a sandbox can write the program"
	case c.Relative():
		verdict.Demotion = "the program depends on the project's directory"
	default:
		return r.runUnattended(ctx, c, verdict.Rule, writable)
	}

	card := r.card("Run this command on the host?", approve, deny, edit, abort)
	card.Fields = slices.Concat(card.Fields, []prompt.Field{
		{Label: "Request", Text: r.id},
		{Label: "Command", Text: command.Join(c.Argv()), Kind: prompt.Summary},
	}, programFields(c), argumentFields(c), r.surroundings(c, writable), notes(r.subject, c))
	if verdict.Demotion != "" {
		card.Fields = append(card.Fields,
			note(fmt.Sprintf("The rule %s does not cover this: %s.", escape.Quote(verdict.Rule), verdict.Demotion)))
	}
	var edited hostexec.Command // what the editor shows
	card.Text, card.Revise = command.Join(c.Argv()), func(text string) (_ []prompt.Field, err error) {
		writable := r.writable()
		if edited, err = r.resolve(text, writable); err != nil {
			return nil, err
		}
		return slices.Concat(programFields(edited), r.surroundings(edited, writable), notes(text, edited),
			argumentFields(edited)), nil
	}
	release, err := r.holdCommits()
	if err != nil {
		return r.refuse(agentbroker.Unavailable, err)
	}
	defer release()
	key, refusal := r.ask(ctx, card, verdict.Demotion)
	if refusal != nil {
		return *refusal
	}
	switch {
	case !r.isProject(c.Dir()), key == edit.Key && !r.isProject(edited.Dir()): // while the prompt was open
		return r.refuse(agentbroker.Unavailable, errMoved)
	case key == edit.Key && !slices.Equal(edited.Argv(), c.Argv()):
		return r.execute(ctx, edited, event.Event{Action: event.Edited, Subject: command.Join(edited.Argv())})
	case key == edit.Key:
		c = edited
	}
	return r.execute(ctx, c, event.Event{Action: event.Approved, Subject: r.subject})
}

func (r *request) resolve(untrusted string, writable hostexec.Writable) (hostexec.Command, error) {
	argv, err := command.Parse(untrusted)
	if err != nil {
		return hostexec.Command{}, err
	}
	dir, err := r.projectDir()
	if err != nil {
		return hostexec.Command{}, err
	}
	c, err := hostexec.Resolve(argv, dir, writable)
	if err != nil {
		hint := "check the name; it is looked up on the PATH of lazaret-approve"
		if strings.HasPrefix(argv[0], plan.Workspace+"/") {
			hint = "the host has no " + plan.Workspace + "; write a path from the top of the project, as in ./script"
		} else if strings.Contains(argv[0], "/") {
			hint = "name an executable file on the host; a relative path starts at the top of the project"
		} else if strings.ContainsAny(argv[0], " =") {
			hint = "no shell reads the command: give the program and each argument as words of their own"
		}
		err = fail.Hint(fmt.Errorf("%s: %w", escape.Clip(argv[0]), err), hint)
	}
	return c, err
}

// runUnattended uses an empty directory, so that the program finds no file of the sandbox's making.
func (r *request) runUnattended(
	ctx context.Context, c hostexec.Command, rule string, writable hostexec.Writable,
) brokerapprover.Result {
	dir, err := r.makeEmptyDir()
	if err != nil {
		return r.refuse(agentbroker.Unavailable, err)
	}
	defer os.RemoveAll(dir)
	return r.execute(ctx, c.Unattended(dir, writable), event.Event{
		Action: event.Automatic, Subject: r.subject, Rule: rule,
	})
}

// makeEmptyDir uses the sandbox's run directory: no sandbox sees it, and the keeper removes it whatever becomes of the
// approver.
func (s *sandbox) makeEmptyDir() (string, error) {
	dir, err := os.MkdirTemp(manifest.Dir(s.dirs.Run, s.manifest.ID), "command-")
	if err != nil {
		return "", fmt.Errorf("cannot make an empty directory to run in: %w", withoutPath(err))
	}
	return dir, nil
}

// execute is the only caller of Run.
func (r *request) execute(ctx context.Context, c hostexec.Command, decision event.Event) brokerapprover.Result {
	decision.Program, decision.Argv, decision.Directory = c.Program(), c.Argv(), c.Dir()
	if refusal := r.commit(ctx, decision); refusal != nil {
		return *refusal
	}
	r.progress(decision, "running")
	timeout := cmp.Or(r.manifest.Escalation.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errTimeout)
	defer cancel()
	outcome, err := r.mask.run(ctx, c)

	result := brokerapprover.Result{
		Status: agentbroker.Completed, ExitCode: &outcome.ExitCode, Edited: decision.Action == event.Edited,
		Stdout: outcome.Stdout.Bytes, Stderr: outcome.Stderr.Bytes,
		Truncated: outcome.Stdout.Dropped+outcome.Stderr.Dropped > 0,
	}
	var remarks []string
	if result.Edited {
		remarks = append(remarks, "the user edited the command before it ran")
	}
	summary := fmt.Sprint("exit ", outcome.ExitCode)
	switch {
	case err != nil:
		outcome.ExitCode, summary = fail.ExitCannotRun, withoutPath(err).Error()
		remarks = append(remarks, "the program could not start: "+summary)
	case outcome.Stopped && errors.Is(context.Cause(ctx), errTimeout):
		result.Status, summary = agentbroker.TimedOut, "timed out"
		result.Hint = "on the host, raise escalation.timeout"
		remarks = append(remarks, fmt.Sprintf("the command timed out after %s, and was ended", timeout))
	case outcome.Stopped:
		summary = "ended early"
		remarks = append(remarks, fmt.Sprintf("the command was ended early: %v", context.Cause(ctx)))
	}
	for i, output := range []hostexec.Output{outcome.Stdout, outcome.Stderr} {
		if output.Dropped > 0 {
			remarks = append(remarks,
				fmt.Sprintf("%s was truncated: it was cut after %d bytes, and %d more were dropped",
					[...]string{"stdout", "stderr"}[i], len(output.Bytes), output.Dropped))
		}
	}
	result.Message = strings.Join(remarks, "; ")
	return r.finish(decision, result, summary)
}

// withoutPath keeps the host's paths out of what a sandbox is told.
func withoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}
