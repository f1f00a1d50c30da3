package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"lazaret/internal/proto/brokerapprover"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/routerapprover"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/event"
	"lazaret/internal/state/manifest"
	"lazaret/internal/version"
	"lazaret/lazaret-approve/internal/prompt"
)

// scan dials the keeper of each sandbox that it has not met. It meets each once: a channel that has been closed for
// misbehaving stays closed.
func (a *approver) scan(ctx context.Context) {
	listed := manifest.List(a.dirs.Run)
	a.mu.Lock()
	defer a.mu.Unlock()
	for id := range a.sandboxes {
		if slices.ContainsFunc(listed, func(m manifest.Manifest) bool { return m.ID == id }) {
			continue
		}
		// A listing can miss a manifest that is being replaced.
		if _, err := manifest.Read(a.dirs.Run, id); errors.Is(err, fs.ErrNotExist) {
			delete(a.sandboxes, id)
			a.board.remove(id)
		}
	}
	for _, m := range listed {
		if _, met := a.sandboxes[m.ID]; !met && m.State != manifest.Stopping && ctx.Err() == nil {
			a.sandboxes[m.ID] = false
			a.busy.Go(func() { a.attach(ctx, m) })
		}
	}
	a.board.update(listed)
}

func (a *approver) setAttached(id string, attached bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, met := a.sandboxes[id]; met {
		a.sandboxes[id] = attached
	}
}

func (a *approver) isAttached(id string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.sandboxes[id]
}

// attach serves one sandbox until its keeper goes or ctx ends.
func (a *approver) attach(ctx context.Context, m manifest.Manifest) {
	if m.Format != manifest.Format || m.Version != version.Version {
		a.listOtherVersion(m)
		return
	}
	keeper, reply, files, err := clientkeeper.Open(a.dirs.Run, m.ID, clientkeeper.Request{Approver: true})
	if err != nil {
		if reply.Error != "" { // otherwise the keeper is gone, and the next launch clears up after it
			a.desk.Log(prompt.Entry{Sandbox: m.Name, Action: event.Failed, Subject: reply.Error})
		}
		return
	}
	defer keeper.Close()
	ctx, end := context.WithCancelCause(ctx)
	defer end(errGone)
	context.AfterFunc(ctx, func() { _ = keeper.SetReadDeadline(time.Now()) })
	for _, value := range reply.Secrets {
		a.mask.add(value)
	}
	for _, name := range m.Escalation.SecretVariables {
		a.mask.add([]byte(os.Getenv(name)))
	}
	s := newSandbox(ctx, a, m)
	s.keeper = keeper
	_, _, s.folder = sortFiles(reply, files)
	defer s.folder.Close()
	a.setAttached(m.ID, true)
	a.board.add(m)
	// The keeper's only further messages bring the channel of a broker or a router that it has restarted.
	var channels sync.WaitGroup
	for err == nil {
		s.serve(&channels, reply, files)
		reply, files, err = keeper.RecvFiles()
	}
	end(errGone)
	channels.Wait()
	a.setAttached(m.ID, false)
	a.board.remove(m.ID)
}

// listOtherVersion shows a sandbox that this approver cannot serve, if its keeper is alive.
func (a *approver) listOtherVersion(m manifest.Manifest) {
	a.desk.Log(prompt.Entry{
		Sandbox: m.Name, Action: event.Failed,
		Subject: "it is of version " + m.Version + "; this is " + version.Version,
	})
	if socket, err := wire.Dial(manifest.ControlSocket(a.dirs.Run, m.ID)); err == nil {
		_ = socket.Close()
		a.board.add(m)
	}
}

// sortFiles names the descriptors that came with a message of the keeper's. Only the first brings the project's folder.
// Each is nil if it was not sent, or if this process had no room for it.
func sortFiles(reply clientkeeper.Reply, files []*os.File) (broker, router, folder *os.File) {
	files = slices.Concat(files, []*os.File{nil, nil, nil})
	if reply.Broker {
		broker, files = files[0], files[1:]
	}
	if reply.Router {
		router, files = files[0], files[1:]
	}
	return broker, router, files[0]
}

// serve starts a reader for each channel that came with a message of the keeper's.
func (s *sandbox) serve(channels *sync.WaitGroup, reply clientkeeper.Reply, files []*os.File) {
	broker, router, _ := sortFiles(reply, files)
	if broker != nil {
		channel, err := wire.FromFile[brokerapprover.ToApprover, brokerapprover.FromApprover](broker,
			brokerapprover.MaxToApprover)
		if err == nil {
			channels.Go(func() { s.serveBroker(channel) })
		}
	}
	if router != nil {
		if channel, err := routerapprover.OpenApproverEnd(router); err == nil {
			channels.Go(func() { s.serveRouter(channel) })
		}
	}
}
