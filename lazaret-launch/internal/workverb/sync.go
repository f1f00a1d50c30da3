package workverb

import (
	"context"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/workspace/shadow"
)

func (s scene) sync(ctx context.Context, operands []string, _ launchreview.Flags) error {
	name := operands[0]
	m, running := s.running(s.Project, name)
	if !running {
		return s.withWork(ctx, name, func(work *shadow.Shadow) error {
			err := work.SyncStopped(ctx, s.inspect)
			cli.TellAll(work.Notes())
			return err
		})
	}
	if m.State == manifest.Suspended {
		return fail.New(name+" is suspended", "run: lazaret-launch resume "+name)
	}
	reply, err := clientkeeper.Call(s.Dirs.Run, m.ID, clientkeeper.Request{Refresh: true})
	cli.TellAll(reply.Notes)
	return err
}
