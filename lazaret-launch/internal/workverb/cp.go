package workverb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/state/outcome"
	"lazaret/internal/state/trust"
	"lazaret/internal/treestream"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/hidden"
	"lazaret/lazaret-launch/internal/live"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/setup/prepared"
	"lazaret/lazaret-launch/internal/transfer"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/policy/subpath"
)

func (s scene) cp(ctx context.Context, operands []string, _ launchreview.Flags) error {
	return clearingUp(ctx, func(ctx context.Context) error { return s.copyFiles(ctx, operands[0], operands[1]) })
}

func (s scene) copyFiles(ctx context.Context, source, target string) error {
	from, to := transfer.ParseSide(source), transfer.ParseSide(target)
	if (from.Sandbox == "") == (to.Sandbox == "") || source == "" || target == "" {
		return cli.UsageError{Err: fail.New("exactly one side must be NAME:PATH",
			"for example: "+cli.Program+" cp claude:out.txt .\n"+
				"write ./ before a file of yours that has a colon in its name")}
	}
	inner := from
	if to.Sandbox != "" {
		inner = to
	}
	prefix, stop, err := s.reach(inner)
	if err != nil {
		return err
	}
	defer stop()
	host := transfer.Host{WasWritable: trust.Writable(s.Dirs.State).Covers, Tell: cli.Tell}
	if to.Sandbox != "" {
		secrets, err := hidden.From(s.DataRoot, s.Project, to.Sandbox)
		if err != nil {
			return err
		}
		host.IsHidden = secrets.Covers
		return pipe(ctx, prefix, treestream.PlaceVerb, to, func(in io.Writer, _ io.Reader) error {
			return host.Send(in, from.Path)
		})
	}
	if from.Path == "/" {
		return fail.New("a sandbox's whole root cannot be copied", "name a file or directory in it")
	}
	host.Reserve = s.reserveOf(from.Sandbox)
	arrival, err := host.Expect(path.Base(from.Path), to.Path)
	if err != nil {
		return err
	}
	defer arrival.Close()
	err = pipe(ctx, prefix, treestream.PackVerb, from, func(_ io.Writer, out io.Reader) error {
		return arrival.Read(out)
	})
	if err != nil {
		return err
	}
	return arrival.Keep()
}

// A talker writes a program's input, or reads its output.
type talker func(in io.Writer, out io.Reader) error

// pipe runs one of lazaret-escalate's file verbs in a sandbox, with talk at the other end.
func pipe(ctx context.Context, prefix []string, verb string, side transfer.Side, talk talker) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	argv := slices.Concat(prefix, []string{plan.ClientPath, verb, side.Path})
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	var said transfer.Head
	cmd.Stderr = &said
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	err = talk(in, out)
	theyFailed := errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.EPIPE)
	if err != nil && !theyFailed {
		cancel()
	}
	_ = in.Close()
	ended := cmd.Wait()
	text := escape.Text(strings.TrimSpace(string(said)))
	switch {
	case err != nil && !theyFailed:
		return err
	case ended != nil || err != nil:
		return fmt.Errorf("in %s: %s", side.Sandbox, cmp.Or(text, cmp.Or(err, ended).Error()))
	case text != "":
		cli.Tell(text)
	}
	return nil
}

// reach returns how to run a command where a sandbox's path can be seen: in it, or else in an inspecting sandbox
// that has what it keeps.
func (s scene) reach(side transfer.Side) (prefix []string, stop func(), err error) {
	here := s.here()
	running, notRunning := live.Find(s.Dirs.Run, side.Sandbox)
	if notRunning == nil && (live.IsOf(running, here.Project) || !here.Has(side.Sandbox)) {
		return helper.InsideArgv(s.Dirs, running.ID), func() {}, allowCopy(here, running)
	}
	if !here.Has(side.Sandbox) {
		return nil, nil, cmp.Or(explainAbsence(here, side.Sandbox), notRunning)
	}
	if err := s.explainWork(side.Sandbox); err != nil {
		return nil, nil, err
	}
	owner, dataRoot := here.Project, here.DataRoot
	var mounts []plan.Mount
	release := func() {}
	if store, err := shadow.PeekOf(owner, side.Sandbox); err == nil && store.Works[shadow.Checkout] != nil {
		if store, err = shadow.TakeOf(owner, side.Sandbox, transfer.Patience); err != nil {
			return nil, nil, err
		}
		release = store.Release
		mounts = append(mounts, plan.Mount{Source: store.Tree(), Target: plan.Workspace})
	}
	kept := own.Of(dataRoot, owner.Key, side.Sandbox)
	for _, target := range kept.Targets() {
		if !subpath.Within(path.Clean(side.Path), target) {
			continue
		}
		setup := prepared.Sandbox{Store: kept, Cache: prepared.CacheOf(dataRoot, owner.Key)}
		mount, isWhole := setup.Holder(target, path.Clean(side.Path))
		if !isWhole {
			release()
			return nil, nil, fail.New(
				"part of "+escape.Text(side.Path)+" is the set-up's, and only a sandbox sees the two together",
				"name a file in it, or run: lazaret-launch exec "+side.Sandbox+" -- tar -c PATH")
		}
		mounts = append(mounts, mount)
	}
	for _, target := range kept.ChangedViews() {
		source := filepath.Join(here.Root, strings.TrimPrefix(target, plan.Workspace))
		if _, err := os.Stat(source); err != nil { // the changes are all that is left
			source = filepath.Join(kept.View(target), "nothing")
			_ = os.Mkdir(source, 0o755) // the mount reports a failure
		}
		isTaken := slices.ContainsFunc(mounts, func(m plan.Mount) bool { return subpath.Within(target, m.Target) })
		if subpath.Within(path.Clean(side.Path), target) && !isTaken {
			mounts = append(mounts, plan.Mount{Source: source, Target: target, View: kept.View(target)})
		}
	}
	showsPath := func(m plan.Mount) bool { return subpath.Within(path.Clean(side.Path), m.Target) }
	if !slices.ContainsFunc(mounts, showsPath) {
		release()
		return nil, nil, fail.New(
			fmt.Sprintf("no sandbox named %s is running, or has kept %s", side.Sandbox, escape.Text(side.Path)),
			"of one that has ended in this project, only its private checkout, its sandbox_dirs and the views "+
				"that it changed remain")
	}
	prefix, stopInspecting, err := s.inspect(mounts, nil)
	if err != nil {
		release()
		return nil, nil, err
	}
	return prefix, func() {
		stopInspecting()
		release()
	}, nil
}

// reserveOf returns the limits.disk_reserve that a sandbox was launched with, or nil for the default.
func (s scene) reserveOf(name string) *int64 {
	key := s.here().Key
	if m, err := live.Find(s.Dirs.Run, name); err == nil && !s.here().Has(name) {
		key = m.ProjectKey
	}
	record, _ := outcome.Of(s.Dirs.State, key, name).Read() // ps -a reports a damaged one
	return record.DiskReserve
}
