package controlverb

import (
	"context"
	"errors"

	"lazaret/lazaret-launch/internal/errand"
	"lazaret/lazaret-launch/internal/proto/launchcontrol"
	"lazaret/lazaret-launch/internal/stopping"
)

func (v view) stop(_ context.Context, names []string, flags launchcontrol.Flags) error {
	err := stopping.Named(v.Names, names, *flags.Timeout)
	return errors.Join(err, errand.CatchUp(v.Dirs))
}

func (v view) halt(_ context.Context, ids []string, _ launchcontrol.Flags) error {
	stopping.One(v.Dirs, ids[0], launchcontrol.StopPatience)
	return errand.CatchUp(v.Dirs)
}
