package keeper

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/presence"
	"lazaret/lazaret-launch/internal/escalation"
	"lazaret/lazaret-launch/internal/journal"
	"lazaret/lazaret-launch/internal/restart"
	"lazaret/lazaret-launch/internal/runtime/stage"
)

// escalationPart runs the broker, and sees to it that a running approver is there before the command starts.
type escalationPart struct {
	noSteps
	launch
	stage  *stage.Stage
	note   func(line string)
	health *health

	broker *escalation.Service // nil when escalation is off
	// project tells the approver where the project is, wherever it has been moved. It is nil too if there is none.
	project *os.File

	meet sync.Once
	met  chan struct{} // closed when the first approver has been introduced
}

func newEscalation(l launch, s *stage.Stage, note func(string), h *health) *escalationPart {
	return &escalationPart{launch: l, stage: s, note: note, health: h, met: make(chan struct{})}
}

func escalationSocket(dir, id string) string { return filepath.Join(dir, id+".sock") }

func (p *escalationPart) prepare(context.Context) error {
	if !p.plan.Escalation.Enabled {
		return nil
	}
	binary, err := p.dirs.Binary("lazaret-broker")
	if err != nil {
		return err
	}
	if err := makeSocketDir(p.plan.Escalation.SocketDir); err != nil {
		return err
	}
	if p.plan.Project != "" {
		if p.project, err = os.OpenFile(p.plan.Project, unix.O_PATH|unix.O_DIRECTORY, 0); err != nil {
			return err
		}
	}
	socket := escalationSocket(p.plan.Escalation.SocketDir, p.id)
	p.broker, err = escalation.Serve(escalation.Config{
		Binary: binary, Socket: socket, Profile: p.plan.Profile, SandboxID: p.id, Lifetime: escalation.Lifetime,
		Start: p.stage.Start, Record: p.audit,
		Share: func(file string, data []byte) error {
			return p.stage.Share(path.Join(path.Base(plan.CertsDir), file), data)
		},
	}, p.changed)
	if err != nil {
		return err
	}
	return p.stage.Add(plan.Mount{Source: socket, Target: plan.SocketPath})
}

// makeSocketDir refuses a directory in which another user could swap the socket before it is mounted.
func makeSocketDir(dir string) error {
	const hint = "point escalation.socket_dir at a directory that only you can write"
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fail.Hint(err, hint)
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return fail.Hint(err, hint)
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Getuid() || info.Mode().Perm()&0o022 != 0 {
		return fail.New("other users can write "+dir+", so it cannot hold the escalation socket", hint)
	}
	return nil
}

func (p *escalationPart) ready(ctx context.Context) error {
	var refused []string
	if p.broker != nil {
		if err := p.broker.Ready(ctx); err != nil {
			return err
		}
		refused = append(refused, "host commands")
	}
	if p.plan.Egress.Mode == "ask" {
		refused = append(refused, "unlisted sites")
	}
	if len(refused) == 0 {
		return nil
	}
	what := strings.Join(refused, " and ")
	if !presence.Approver(p.dirs.Run) {
		hasSaidSo := func(m manifest.Manifest) bool { return m.State == manifest.Running && !m.IsTrial }
		followsOthers := p.fromTask && slices.ContainsFunc(manifest.List(p.dirs.Run), hasSaidSo)
		if p.purpose == plan.ForAgent && !followsOthers { // neither a set-up nor each task of a batch need say so too
			p.note(what + " will be refused until you run lazaret-approve in another terminal")
		}
		return nil
	}
	select {
	case <-p.met:
	case <-ctx.Done():
	case <-time.After(approverWait):
		p.note(what + " will be refused: lazaret-approve does not answer; restart it")
	}
	return nil
}

// approverChannel returns the approver's end of a new channel to the broker, or nil if there is no broker.
// The broker sees for itself when that approver hangs up.
func (p *escalationPart) approverChannel() (*os.File, error) {
	defer p.meet.Do(func() { close(p.met) })
	if p.broker == nil {
		return nil, nil
	}
	return p.broker.Introduce()
}

func (p *escalationPart) changed(change restart.Change) {
	p.health.changed(service{"host commands", p.approverChannel, clientkeeper.Reply{Broker: true}}, change)
}

func (p *escalationPart) release() {
	if p.broker != nil {
		p.broker.Stop()
	}
}

func undoSocket(r journal.Record) error {
	if r.SocketDir == "" {
		return nil
	}
	socket := escalationSocket(r.SocketDir, r.ID)
	if info, err := os.Lstat(socket); err != nil || info.Mode().Type() != fs.ModeSocket {
		return nil // it was never made
	}
	if err := os.Remove(socket); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
