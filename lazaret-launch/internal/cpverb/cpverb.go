// Package cpverb is the verb cp. It finds where a sandbox's path can be seen; package transfer moves the bytes.
package cpverb

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path"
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
	"lazaret/lazaret-launch/internal/cli/interrupt"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/hidden"
	"lazaret/lazaret-launch/internal/inside"
	"lazaret/lazaret-launch/internal/live"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/stored"
	"lazaret/lazaret-launch/internal/transfer"
)

// scene is where the verb runs.
type scene struct{ launchreview.Scene }

func (s scene) here() stored.Project { return stored.At(s.Dirs.State, s.DataRoot, s.Project) }

// Main runs the launchreview.Verb in args, whose two operands the launcher has counted.
func Main(args []string) error {
	if args[0] == helper.ExecMode {
		return inside.Main(args[1:])
	}
	var order launchreview.Verb
	if err := json.Unmarshal([]byte(args[0]), &order); err != nil {
		return err
	}
	return interrupt.Run(context.Background(), func(ctx context.Context) error {
		return scene{order.Scene}.copyFiles(ctx, args[1], args[2])
	})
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

// reserveOf returns the limits.disk_reserve that a sandbox was launched with, or nil for the default.
func (s scene) reserveOf(name string) *int64 {
	key := s.here().Key
	if m, err := live.Find(s.Dirs.Run, name); err == nil && !s.here().Has(name) {
		key = m.ProjectKey
	}
	record, _ := outcome.Of(s.Dirs.State, key, name).Read() // ps -a reports a damaged one
	return record.DiskReserve
}
