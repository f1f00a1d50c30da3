// Package workserver takes a workspace through the steps that its keeper calls for.
package workserver

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/proto/keeperwork"
	"lazaret/lazaret-launch/internal/workspace"
)

type reply = keeperwork.Reply

// A call's context ends when the keeper hangs up on it.
type call struct {
	keeperwork.Call
	conn *wire.Conn[struct{}, reply]
}

func (c call) send(r reply) error { return c.conn.Send(r.Quoted()) }

type server struct {
	watched   atomic.Pointer[workspace.Workspace] // set once it imports by itself
	workspace *workspace.Workspace
	inside    []string // see helper.InsideArgv
}

var steps = map[keeperwork.Step]func(*server, context.Context, call) (reply, error){
	keeperwork.Prepare:  (*server).prepare,
	keeperwork.Ready:    (*server).ready,
	keeperwork.Watch:    (*server).watch,
	keeperwork.Finish:   (*server).finish,
	keeperwork.Close:    (*server).close,
	keeperwork.Collect:  (*server).collect,
	keeperwork.Hold:     (*server).hold,
	keeperwork.Sync:     (*server).sync,
	keeperwork.PlanPush: (*server).planPush,
	keeperwork.Recover:  (*server).recover,
	keeperwork.Rescan:   (*server).rescan,
}

// Serve returns once the keeper has gone, whatever is under way: the keeper's journal covers that.
func Serve() error {
	keeper, err := helper.Channel[keeperwork.Call, struct{}](keeperwork.MaxFrame)
	if err != nil {
		return err
	}
	s := &server{}
	for {
		message, files, err := keeper.RecvFiles()
		if errors.Is(err, io.EOF) {
			s.abandon()
			return nil
		} else if err != nil {
			return err
		}
		conn, err := wire.FromFile[struct{}, reply](files[0], 0)
		if err != nil {
			return err
		}
		go s.serve(call{message, conn})
	}
}

// abandon gives an import that has lost its sandbox a moment to take its quarantine away.
func (s *server) abandon() {
	const patience = time.Second
	if w := s.watched.Load(); w != nil {
		time.AfterFunc(patience, func() { os.Exit(0) })
		w.EndWatch()
	}
}

func (s *server) serve(c call) {
	ctx, end := context.WithCancel(context.Background())
	go func() {
		defer end()
		_, _ = c.conn.Recv()
	}()
	r, err := steps[c.Step](s, ctx, c)
	if err != nil {
		r.Error, r.Hint = err.Error(), fail.HintOf(err)
	}
	_ = c.send(r)
	<-ctx.Done()
	_ = c.conn.Close()
}

func (s *server) prepare(ctx context.Context, c call) (reply, error) {
	s.inside = helper.InsideArgv(c.Launch.Dirs, c.Launch.ID)
	s.workspace = &workspace.Workspace{Launch: *c.Launch}
	layout, err := s.workspace.Prepare(ctx)
	if err != nil {
		return reply{}, err
	}
	r := reply{Mounts: layout.Mounts, Share: layout.Files, Branch: layout.Branch}
	for target, content := range layout.Generated {
		r.Generated = append(r.Generated, plan.File{Name: target, Content: content})
	}
	return r, nil
}

func (s *server) ready(ctx context.Context, _ call) (reply, error) {
	lines, err := s.workspace.Ready(ctx, s.inside)
	return reply{Lines: lines}, err
}

// watch first answers once it has begun.
func (s *server) watch(ctx context.Context, c call) (reply, error) {
	s.workspace.Watch(s.inside, func(name string, data []byte) error {
		return c.send(reply{Share: []plan.File{{Name: name, Content: string(data)}}})
	})
	s.watched.Store(s.workspace)
	time.AfterFunc(time.Second, debug.FreeOSMemory)
	s.workspace.RaiseAlarms(func(why string) { _ = c.send(reply{Suspend: why}) }) // a keeper that is gone has ended it
	return reply{}, nil
}

func (s *server) finish(ctx context.Context, _ call) (reply, error) {
	s.workspace.Finish(ctx, s.inside)
	return reply{}, nil
}

func (s *server) close(context.Context, call) (reply, error) {
	return reply{Lines: s.workspace.Close()}, nil
}

func (s *server) collect(ctx context.Context, _ call) (reply, error) {
	return reply{}, s.workspace.Collect(ctx, s.inside)
}

func (s *server) hold(ctx context.Context, _ call) (reply, error) {
	context.AfterFunc(ctx, s.workspace.Hold(ctx, s.inside))
	return reply{}, nil
}

func (s *server) sync(ctx context.Context, _ call) (reply, error) {
	lines, err := s.workspace.Sync(ctx, s.inside)
	return reply{Lines: lines}, err
}

func (s *server) planPush(ctx context.Context, c call) (reply, error) {
	push, err := s.workspace.PlanPush(ctx, s.inside, c.Push)
	return reply{Push: push}, err
}

func (*server) recover(_ context.Context, c call) (reply, error) {
	lines, err := workspace.Recover(c.Launch.Dirs, c.Launch.ID, c.Launch.Plan.Project)
	return reply{Lines: lines}, err
}

func (*server) rescan(_ context.Context, c call) (reply, error) {
	lines, err := workspace.ResumeScans(c.Launch.Dirs)
	return reply{Lines: lines}, err
}
