// Package reader asks lazaret-project about a project's files, and checks what it answers.
//
// That program parses hostile bytes, so nothing that it says is taken on trust: no path may leave the project, and no
// field that only the launcher fills in may be set.
package reader

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"lazaret/internal/fail"
	proto "lazaret/internal/proto/launchproject"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/helper/child"
)

// Program is the reader's name.
const Program = "lazaret-project"

// patience is how long the reader may take for one reply.
const patience = time.Minute

var errNonsense = errors.New(Program + " gave an answer that makes no sense")

// Environment reads the files that question names, and those that they name, through files.
func Environment(d dirs.Dirs, question proto.Environment, files proto.Files) (proto.Found, error) {
	reply, err := ask(d, proto.Request{Environment: &question}, func(r proto.Reply) (proto.Request, error) {
		if r.Want == nil || !isInProject(r.Want.Name) {
			return proto.Request{}, errNonsense
		}
		file, err := files(*r.Want)
		return proto.Request{File: &file}, err
	})
	if err != nil {
		return proto.Found{}, err
	}
	if reply.Found == nil || !isSound(*reply.Found, question) {
		return proto.Found{}, errNonsense
	}
	return *reply.Found, nil
}

// Features works out how to install features. fetch downloads some, and returns their descriptions.
func Features(
	d dirs.Dirs, question proto.Features, fetch func(ids []string) ([]string, error),
) (proto.Installation, error) {
	fetched := 0
	reply, err := ask(d, proto.Request{Features: &question}, func(r proto.Reply) (proto.Request, error) {
		fetched += len(r.Fetch)
		if len(r.Fetch) == 0 || fetched > proto.MaxFeatures {
			return proto.Request{}, errNonsense
		}
		texts, err := fetch(r.Fetch)
		return proto.Request{Fetched: texts}, err
	})
	if err != nil {
		return proto.Installation{}, err
	}
	if reply.Installation == nil || len(reply.Installation.Steps) > proto.MaxFeatures {
		return proto.Installation{}, errNonsense
	}
	return *reply.Installation, nil
}

// Label reads an image's devcontainer.metadata.
func Label(d dirs.Dirs, question proto.Label) (proto.Settings, error) {
	reply, err := ask(d, proto.Request{Label: &question}, func(proto.Reply) (proto.Request, error) {
		return proto.Request{}, errNonsense
	})
	if err != nil {
		return proto.Settings{}, err
	}
	if reply.Settings == nil || !areVariables(reply.Settings.Env) {
		return proto.Settings{}, errNonsense
	}
	return *reply.Settings, nil
}

// ask runs a reader until it answers. supply gives it what it asks for on the way.
func ask(d dirs.Dirs, request proto.Request, supply func(proto.Reply) (proto.Request, error)) (proto.Reply, error) {
	cmd, err := child.Confined(d, Program)
	if err != nil {
		return proto.Reply{}, err
	}
	process, err := child.Start[proto.Reply, proto.Request](cmd, proto.MaxFrame)
	if err != nil {
		return proto.Reply{}, err
	}
	defer func() { _ = process.Kill() }() // it has answered, or its failure is reported below
	for range proto.MaxFiles {
		_ = process.SetDeadline(time.Now().Add(patience))
		var reply proto.Reply
		if err = process.Send(request); err == nil {
			reply, err = process.Recv()
		}
		switch {
		case err != nil:
			err = cmp.Or(process.Kill(), err)
			return reply, fail.Hint(fmt.Errorf("%s could not read the project's files: %w", Program, err),
				"one of them may be far too large or too deeply nested")
		case reply.Failure != nil:
			return reply, fail.New(reply.Failure.Cause, reply.Failure.Hint)
		case reply.Want == nil && reply.Fetch == nil:
			return reply, nil
		}
		if request, err = supply(reply); err != nil {
			return reply, err
		}
	}
	return proto.Reply{}, fail.New(fmt.Sprintf("the project's files name more than %d others", proto.MaxFiles),
		"include fewer")
}
