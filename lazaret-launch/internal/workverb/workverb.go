// Package workverb holds the verbs that lazaret-review runs, a file each, and its answers to the launcher's questions.
package workverb

import (
	"context"
	"encoding/json"
	"errors"
	"os"

	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/committed/objects"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/inside"
	"lazaret/lazaret-launch/internal/live"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/stored/room"
)

// scene is where a verb runs.
type scene struct{ launchreview.Scene }

// A verb's operands have been counted by the launcher.
type verb func(s scene, ctx context.Context, operands []string, flags launchreview.Flags) error

var verbs = map[string]verb{
	"diff":    scene.diff,
	"merge":   scene.merge,
	"test":    scene.test,
	"undo":    scene.undo,
	"discard": scene.discard,
	"restore": scene.restore,
	"sync":    scene.sync,
}

// Main runs the launchreview.Verb in args. With no args it answers one question.
func Main(args []string) error {
	if len(args) == 0 {
		return answerOne()
	}
	if args[0] == helper.ExecMode {
		return inside.Main(args[1:])
	}
	if args[0] == room.Mode {
		return makeRoom(context.Background())
	}
	if len(args) == 2 && args[0] == launchreview.ObjectsMode {
		return objects.Serve(context.Background(), args[1], os.Stdin, os.Stdout)
	}
	var order launchreview.Verb
	if err := json.Unmarshal([]byte(args[0]), &order); err != nil {
		return err
	}
	run, known := verbs[order.Name]
	if !known {
		return errors.New("lazaret-review has no verb " + order.Name)
	}
	return run(scene{order.Scene}, context.Background(), args[1:], order.Flags)
}

func (s scene) running(root, name string) (manifest.Manifest, bool) {
	return live.Named(s.Dirs.Run, s.DataRoot, root, name)
}
