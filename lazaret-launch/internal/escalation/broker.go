// Package escalation is the keeper's side of a broker: it makes the socket, starts the process, passes its
// certificates on, introduces approvers and records its refusals. It treats the broker as hostile.
//
// A broker that ends is replaced a bounded number of times. After that its sandbox goes on without host commands.
package escalation

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/time/rate"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/proto/brokerkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/event"
	"lazaret/internal/version"
	"lazaret/lazaret-launch/internal/crash"
)

// Config says what a broker serves, and where its effects go.
type Config struct {
	Binary, Socket     string
	Profile, SandboxID string
	Lifetime           time.Duration // of a client certificate

	Start  func(*exec.Cmd) error
	Share  func(file string, data []byte) error // into the sandbox's certificate directory
	Record func(event.Event)
}

// broker is one running process. A Service has several, one after another.
type broker struct {
	config  Config
	cmd     *exec.Cmd
	channel *brokerkeeper.Broker

	ready chan struct{}
	ended chan struct{} // closed once the process is reaped and err is set
	err   error

	introducing sync.Mutex
	attached    chan struct{}

	refusals *rate.Limiter // like skipped, it belongs to follow
	skipped  int
}

// start does not wait for the broker to make its certificates. The caller still owns listener.
func start(config Config, listener *os.File) (*broker, error) {
	ours, theirs, err := wire.SocketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	b := &broker{
		config: config, cmd: exec.Command(config.Binary), refusals: rate.NewLimiter(refusalRate, refusalBurst),
		ready: make(chan struct{}), ended: make(chan struct{}), attached: make(chan struct{}, 1),
	}
	b.channel = wire.New[brokerkeeper.ToKeeper, brokerkeeper.FromKeeper](ours, brokerkeeper.MaxFrame)
	b.cmd.Dir, b.cmd.Env = "/", []string{"GOMAXPROCS=2"}
	b.cmd.Stderr = &crash.Words{Program: "lazaret-broker"}
	b.cmd.ExtraFiles = []*os.File{brokerkeeper.KeeperFD - 3: theirs, brokerkeeper.ListenerFD - 3: listener}
	b.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	err = b.send(brokerkeeper.FromKeeper{Setup: &brokerkeeper.Setup{
		Version: version.Version, Profile: config.Profile, SandboxID: config.SandboxID, Lifetime: config.Lifetime,
	}})
	if err == nil {
		err = config.Start(b.cmd)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start the broker: %w", err), b.channel.Close())
	}
	go b.supervise()
	return b, nil
}

func listen(path string) (*os.File, error) {
	listener, err := wire.Listen(path)
	if err != nil {
		return nil, fail.Hint(fmt.Errorf("cannot make the escalation socket: %w", err),
			"point escalation.socket_dir at a directory of your own")
	}
	defer listener.Close()
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, err
	}
	return listener.File()
}

// Ready returns once the broker is confined and its certificates are shared.
func (b *broker) Ready(ctx context.Context) error {
	select {
	case <-b.ready:
		return nil
	case <-b.ended:
		return b.err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(answerTime):
		return fail.New("the broker did not start in time", "try again when the machine is less busy")
	}
}

// Introduce returns the approver's end of a new channel, which the broker is already using.
// It is nil if the broker has ended.
func (b *broker) Introduce() (*os.File, error) {
	b.introducing.Lock()
	defer b.introducing.Unlock()
	approver, theirs, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	if b.send(brokerkeeper.FromKeeper{Approver: true}, theirs) == nil {
		select {
		case <-b.attached:
			return approver, nil
		case <-b.ended:
		case <-time.After(answerTime):
		}
	}
	_ = b.cmd.Process.Kill()
	return nil, approver.Close()
}

// Stop ends the broker and waits for its last record. It may be called again.
func (b *broker) Stop() {
	_ = b.cmd.Process.Kill()
	<-b.ended
}

func (b *broker) send(message brokerkeeper.FromKeeper, files ...*os.File) error {
	_ = b.channel.SetWriteDeadline(time.Now().Add(answerTime))
	return b.channel.Send(message, files...)
}

// supervise owns the process and the reading end of the channel.
func (b *broker) supervise() {
	err := b.follow()
	_ = b.cmd.Process.Kill()
	_ = b.cmd.Wait()
	_ = b.channel.Close()
	b.recordSkipped()
	if fail.HintOf(err) == "" {
		err = fail.Hint(fmt.Errorf("the broker ended (%v): %w", b.cmd.ProcessState, err), "launch the sandbox again")
	}
	b.err = err
	close(b.ended)
}

func (b *broker) follow() (err error) {
	wasReady := false
	pace := rate.NewLimiter(messageRate, messageRate)
	for err == nil {
		time.Sleep(pace.Reserve().Delay())
		var untrusted brokerkeeper.ToKeeper
		switch untrusted, err = b.channel.Recv(); {
		case err != nil:
		case untrusted.Failed != nil && !wasReady:
			err = fail.New("the broker cannot start: "+untrusted.Failed.Cause, untrusted.Failed.Hint)
		case untrusted.Credentials != nil:
			if err = b.share(*untrusted.Credentials, wasReady); err == nil && !wasReady {
				wasReady = true
				close(b.ready)
			}
		case untrusted.Attached:
			select {
			case b.attached <- struct{}{}:
			default:
			}
		case untrusted.Refused != nil:
			b.record(*untrusted.Refused)
			err = b.send(brokerkeeper.FromKeeper{Recorded: true})
		default:
			err = errors.New("it sent a message out of turn")
		}
	}
	return err
}

// share writes bytes that it never reads, under fixed names.
func (b *broker) share(c brokerkeeper.Credentials, renewal bool) error {
	err := b.config.Share(brokerkeeper.CertificateFile, c.Certificate)
	if renewal {
		return err
	}
	return errors.Join(
		err,
		b.config.Share(brokerkeeper.AuthorityFile, c.Authority),
		b.config.Share(brokerkeeper.KeyFile, c.Key),
	)
}

func (b *broker) record(untrusted brokerkeeper.Refused) {
	if !b.refusals.Allow() {
		b.skipped++
		return
	}
	b.recordSkipped()
	e := event.Event{
		Kind:          event.Command,
		Action:        event.Refused,
		Subject:       escape.Clip(untrusted.Command),
		RequestID:     escape.Clip(untrusted.ID),
		Justification: escape.Clip(untrusted.Justification), Reason: escape.Clip(untrusted.Reason),
	}
	if untrusted.URL != "" {
		e.Kind, e.Subject = event.Open, escape.Clip(untrusted.URL)
	}
	b.config.Record(e)
}

func (b *broker) recordSkipped() {
	if b.skipped > 0 {
		b.config.Record(event.Event{
			Kind:   event.Command,
			Action: event.Refused,
			Reason: "too many to record one by one",
			Count:  b.skipped,
		})
		b.skipped = 0
	}
}
