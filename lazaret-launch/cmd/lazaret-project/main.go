// Command lazaret-project reads a project's compose files, devcontainer.json and features for the launcher.
//
// It trusts only the launcher, and holds one socket to it. Its loss would cost the files that it may ask for, which are
// within the project, and a false answer, which the launcher checks and the user is shown.
//
// As "lazaret-project fetch" it downloads features. That happens only in a build's step: under gVisor, behind a router.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0
package main

import (
	"context"
	"errors"
	"os"

	"lazaret/internal/bpf/helperbpf"
	"lazaret/internal/confine"
	"lazaret/internal/fail"
	proto "lazaret/internal/proto/launchproject"
	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/cmd/lazaret-project/internal/compose"
	"lazaret/lazaret-launch/cmd/lazaret-project/internal/devcontainer"
	"lazaret/lazaret-launch/cmd/lazaret-project/internal/registry"
	"lazaret/lazaret-launch/internal/helper"
)

// maxMemory ends a reading that a file has blown up.
const maxMemory = 1 << 30

func main() {
	helper.Main("lazaret-project", func(args []string) error {
		if len(args) > 0 && args[0] == proto.FetchMode {
			return registry.FetchAll(context.Background(), args[1:], proto.FetchDir, os.Stdout)
		}
		return serve()
	})
}

// lockDown comes before the first byte of a project is read.
func lockDown() error {
	if err := compose.Prepare(); err != nil {
		return err
	}
	return confine.Self(confine.Policy{Filter: helperbpf.Descriptors, Memory: maxMemory})
}

type launcher struct {
	*wire.Conn[proto.Request, proto.Reply]
}

func serve() error {
	conn, err := helper.Channel[proto.Request, proto.Reply](proto.MaxFrame)
	if err != nil {
		return err
	}
	confinement := lockDown()
	question, err := conn.Recv()
	if err != nil {
		return err
	}
	var reply proto.Reply
	if err = confinement; err == nil {
		reply, err = launcher{conn}.answer(question)
	}
	if err != nil {
		reply = proto.Reply{Failure: &proto.Failure{Cause: err.Error(), Hint: fail.HintOf(err)}}
	}
	return conn.Send(reply)
}

func (l launcher) answer(question proto.Request) (proto.Reply, error) {
	switch {
	case question.Environment != nil:
		found, err := devcontainer.ReadEnvironment(*question.Environment, l.file)
		return proto.Reply{Found: &found}, err
	case question.Features != nil:
		installation, err := devcontainer.Gather(*question.Features, l.fetch)
		return proto.Reply{Installation: &installation}, err
	case question.Label != nil:
		settings, err := devcontainer.ReadLabel(*question.Label)
		return proto.Reply{Settings: &settings}, err
	}
	return proto.Reply{}, errors.New("the launcher asked nothing")
}

func (l launcher) ask(reply proto.Reply) (proto.Request, error) {
	if err := l.Send(reply); err != nil {
		return proto.Request{}, err
	}
	return l.Recv()
}

func (l launcher) file(want proto.Want) (proto.File, error) {
	got, err := l.ask(proto.Reply{Want: &want})
	if got.File == nil {
		return proto.File{}, errors.Join(err, errors.New("the launcher sent no file"))
	}
	return *got.File, nil
}

func (l launcher) fetch(ids []string) ([]string, error) {
	got, err := l.ask(proto.Reply{Fetch: ids})
	if len(got.Fetched) != len(ids) {
		return nil, errors.Join(err, errors.New("the launcher sent other features"))
	}
	return got.Fetched, nil
}
