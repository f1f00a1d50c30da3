package main

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"lazaret/internal/pki"
	"lazaret/internal/proto/agentbroker"
	"lazaret/internal/proto/brokerapprover"
	"lazaret/internal/proto/brokerkeeper"
	"lazaret/internal/proto/wire"
)

// keeper is the channel to the process that started the broker, and the approver that it last introduced.
type keeper struct {
	channel  *brokerkeeper.Keeper
	approver atomic.Pointer[approver]

	recording sync.Mutex // one Refused at a time
	recorded  chan struct{}
}

func newKeeper(channel *brokerkeeper.Keeper) *keeper {
	return &keeper{channel: channel, recorded: make(chan struct{}, 1)}
}

// supply sends the sandbox's credentials now, and again whenever half of their life has passed.
func (k *keeper) supply(authority *pki.Authority, lifetime time.Duration) (err error) {
	var c brokerkeeper.Credentials
	if c.Authority, c.Certificate, c.Key, err = authority.Issue(lifetime); err != nil {
		return err
	}
	time.AfterFunc(lifetime/2, func() { _ = k.supply(authority, lifetime) }) // obey notices a lost keeper
	return k.channel.Send(brokerkeeper.ToKeeper{Credentials: &c})
}

// obey is the only reader of the channel.
func (k *keeper) obey() error {
	for {
		message, files, err := k.channel.RecvFiles()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case message.Recorded:
			k.recorded <- struct{}{}
		case message.Approver && len(files) == 1:
			if err := k.attach(files[0]); err != nil {
				return err
			}
		default:
			return errors.New("the keeper sent a message out of turn")
		}
	}
}

func (k *keeper) attach(file *os.File) error {
	channel, err := wire.FromFile[brokerapprover.FromApprover, brokerapprover.ToApprover](file,
		brokerapprover.MaxFromApprover)
	if err != nil {
		return err
	}
	if old := k.approver.Swap(newApprover(channel)); old != nil {
		_ = old.channel.CloseRead() // what it has already sent is still delivered
	}
	return k.channel.Send(brokerkeeper.ToKeeper{Attached: true})
}

// record returns once the keeper has dealt with a refusal, so that it is in the log before the client learns of it.
func (k *keeper) record(request agentbroker.Request, reason error) {
	clip := func(text string) string { return text[:min(len(text), brokerkeeper.MaxRefusedField)] }
	k.recording.Lock()
	defer k.recording.Unlock()
	if k.channel.Send(brokerkeeper.ToKeeper{Refused: &brokerkeeper.Refused{
		ID: clip(request.ID), Command: clip(request.RawCommand()), URL: clip(request.URL),
		Justification: clip(request.Justification), Reason: clip(reason.Error()),
	}}) == nil {
		<-k.recorded
	}
}
