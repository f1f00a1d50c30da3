// Package controlverb holds the verbs that lazaret-control runs, a file each.
package controlverb

import (
	"context"
	"encoding/json"
	"errors"

	"lazaret/lazaret-launch/internal/naming"
	"lazaret/lazaret-launch/internal/proto/launchcontrol"
	"lazaret/lazaret-launch/internal/proto/launchreview"
)

// view is where a verb looks from.
type view struct {
	*naming.Names
	scene launchreview.Scene
}

// A verb's operands have been counted by the launcher.
type verb func(v view, ctx context.Context, operands []string, flags launchcontrol.Flags) error

var verbs = map[string]verb{
	"ps":   view.ps,
	"show": view.show,
	"logs": view.logs,
	"wait": view.wait,
	"log":  view.log,
	"send": view.send,
	"stop": view.stop,

	launchcontrol.Halt: view.halt,
}

// Main runs the launchcontrol.Verb in args.
func Main(args []string) error {
	var order launchcontrol.Verb
	if err := json.Unmarshal([]byte(args[0]), &order); err != nil {
		return err
	}
	run, known := verbs[order.Name]
	if !known {
		return errors.New(launchcontrol.Program + " has no verb " + order.Name)
	}
	names := &naming.Names{
		Dirs: order.Scene.Dirs, IsApart: order.IsApart,
		Project:  func() (string, error) { return order.Scene.Project, order.NoProject.Err() },
		DataRoot: func() (string, error) { return order.Scene.DataRoot, order.NoSettings.Err() },
	}
	return run(view{names, order.Scene}, context.Background(), args[1:], order.Flags)
}
