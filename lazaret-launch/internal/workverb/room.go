package workverb

import (
	"context"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/stored/room"
	"lazaret/lazaret-launch/internal/stored/shelf"
)

// makeRoom serves a keeper's room.Request.
func makeRoom(ctx context.Context) error {
	keeper, err := helper.Channel[room.Request, clientkeeper.Reply](room.MaxFrame)
	if err != nil {
		return err
	}
	request, err := keeper.Recv()
	if err != nil {
		return err
	}
	tell := func(line string) { _ = keeper.Send(clientkeeper.Reply{Notes: []string{line}}) } // it may have ended
	err = shelf.Shelf{StateDir: request.Dirs.State, Tell: tell}.MakeRoom(ctx, request.Dir, request.Wanted)
	return keeper.Send(clientkeeper.Failure(err))
}
