package keeper

import (
	"context"
	"os"
	"path/filepath"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/console"
	"lazaret/lazaret-launch/internal/journal"
	"lazaret/lazaret-launch/internal/network"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/podman"
	"lazaret/lazaret-launch/internal/runtime"
)

// build makes one image behind a router of its own. It has no name and no manifest, and ends if the launcher hangs up.
// Podman's output goes to the launcher as notes, and what the router refused comes with the exit.
func build(o order.Order, launcher *clientkeeper.Server) {
	ctx, _ := lifetimeWith(launcher)
	box := newSandbox(o, string(order.Build), func(string) {})
	refusals, err := runBuild(ctx, box, *o.Build, noteWriter{launcher})
	err = causeOf(ctx, err)
	_ = box.kill() // there is no guest, so this only marks the journal
	box.tearDown()
	_ = launcher.Send(console.ExitReply(0, refusals, err))
}

func runBuild(
	ctx context.Context, box *sandbox, spec podman.BuildSpec, output noteWriter,
) (refusals []string, err error) {
	record := box.firstRecord()
	record.Containers = []string{runtime.RouterName(box.id)}
	record.Steps = []journal.Step{journal.Build}
	if err := box.openStage(record); err != nil {
		return nil, err
	}
	// Under this name the teardown finds it.
	if err := os.Rename(spec.Dir, buildDir(record)); err != nil {
		return nil, err
	}
	if spec.Dir, err = filepath.EvalSymlinks(buildDir(record)); err != nil {
		return nil, err
	}
	router, err := network.Start(network.Config{
		Egress: box.plan.Egress,
		Dirs:   box.dirs,
		Tools:  box.tools,
		Stage:  box.stage,
		Setenv: box.env.set,
		Origin: box.origin(),
	})
	if err != nil {
		return nil, err
	}
	defer router.Close()
	if err = router.Ready(ctx); err == nil {
		err = limitBuild(ctx, box.launch, func(ctx context.Context) error {
			return box.tools.Build(ctx, box.stage, spec, box.env.with(nil), output)
		})
	}
	return router.Stop(), err
}

func buildDir(r journal.Record) string { return filepath.Join(r.Dirs.Cache, r.ID) }

func undoBuild(r journal.Record) error {
	if err := runtime.EndBuild(manifest.Dir(r.Dirs.Run, r.ID)); err != nil {
		return err
	}
	return os.RemoveAll(buildDir(r))
}

// noteWriter sends what is written to the launcher, which escapes it.
type noteWriter struct{ launcher *clientkeeper.Server }

func (w noteWriter) Write(untrusted []byte) (int, error) {
	// If the launcher has gone, Podman must still be able to write until it has cleaned up.
	_ = w.launcher.Send(clientkeeper.Reply{Notes: []string{string(untrusted)}})
	return len(untrusted), nil
}
