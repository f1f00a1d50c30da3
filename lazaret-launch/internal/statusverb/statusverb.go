// Package statusverb holds the verbs that lazaret-status runs, a file each. They show what is recorded of sandboxes.
package statusverb

import (
	"context"
	"encoding/json"
	"errors"

	"lazaret/lazaret-launch/internal/naming"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/proto/launchstatus"
)

// view is where a verb looks from.
type view struct {
	*naming.Names
	scene launchreview.Scene
}

// A verb's operands have been counted by the launcher.
type verb func(v view, ctx context.Context, operands []string, flags launchstatus.Flags) error

var verbs = map[string]verb{
	"ps":   view.ps,
	"show": view.show,
	"logs": view.logs,
	"wait": view.wait,
	"log":  view.log,
}

// Main runs the launchstatus.Verb in args.
func Main(args []string) error {
	var order launchstatus.Verb
	if err := json.Unmarshal([]byte(args[0]), &order); err != nil {
		return err
	}
	run, known := verbs[order.Name]
	if !known {
		return errors.New(launchstatus.Program + " has no verb " + order.Name)
	}
	names := &naming.Names{
		Dirs: order.Scene.Dirs, IsApart: order.IsApart,
		Project:  func() (string, error) { return order.Scene.Project, order.NoProject.Err() },
		DataRoot: func() (string, error) { return order.Scene.DataRoot, order.NoSettings.Err() },
	}
	return run(view{names, order.Scene}, context.Background(), args[1:], order.Flags)
}
