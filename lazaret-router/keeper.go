package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"

	"lazaret/internal/proto/routerapprover"
	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/lazaret-router/internal/ask"
	"lazaret/policy/egress"
)

var errKeeperGone = errors.New("the keeper has gone")

// keeper is the router's side of its channel. The keeper answers every call, if only with a time-out.
type keeper struct {
	channel *routerkeeper.RouterEnd
	queries chan struct{} // one element for each open query

	mu      sync.Mutex
	seq     uint64
	waiting map[uint64]chan<- result
}

type result struct {
	routerkeeper.Result
	file *os.File
}

func newKeeper(channel *routerkeeper.RouterEnd) *keeper {
	return &keeper{
		channel: channel, queries: make(chan struct{}, routerkeeper.MaxQueries), waiting: map[uint64]chan<- result{},
	}
}

// listen is the channel's only reader.
func (k *keeper) listen(gate *ask.Gate) error {
	for {
		message, files, err := k.channel.RecvFiles()
		if err != nil {
			return fmt.Errorf("%w: %w", errKeeperGone, err)
		}
		var file *os.File
		if len(files) > 0 {
			file = files[0]
		}
		switch {
		case message.Result != nil:
			k.mu.Lock()
			if caller, ok := k.waiting[message.Result.Seq]; ok {
				delete(k.waiting, message.Result.Seq)
				caller <- result{*message.Result, file}
			}
			k.mu.Unlock()
		case message.Approver && file != nil:
			if approver, err := routerapprover.OpenRouterEnd(file); err == nil {
				gate.Attach(approver)
			}
		case message.Allow != "":
			if domain, err := egress.ParseDomain(message.Allow); err == nil {
				gate.Allow(domain)
			}
		}
	}
}

func (k *keeper) call(c routerkeeper.Call) (result, error) {
	done := make(chan result, 1)
	k.mu.Lock()
	k.seq++
	c.Seq, k.waiting[k.seq] = k.seq, done
	k.mu.Unlock()
	if err := k.channel.Send(routerkeeper.ToKeeper{Call: &c}); err != nil {
		return result{}, err
	}
	r := <-done
	if r.Error != "" {
		return result{}, errors.New(r.Error)
	}
	return r, nil
}

func (k *keeper) exchange(query []byte) ([]byte, error) {
	k.queries <- struct{}{} // its callers are bounded
	defer func() { <-k.queries }()
	r, err := k.call(routerkeeper.Call{Query: query})
	return r.Answer, err
}

func (k *keeper) login(call routerkeeper.LoginCall) (routerkeeper.Result, error) {
	r, err := k.call(routerkeeper.Call{Login: &call})
	return r.Result, err
}

func (k *keeper) tunnel(which routerkeeper.Tunnel) (net.Conn, error) {
	r, err := k.call(routerkeeper.Call{Tunnel: which})
	if err != nil {
		return nil, err
	} else if r.file == nil {
		return nil, errors.New("the router is out of descriptors")
	}
	conn, err := wire.Socket(r.file)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// report waits for the keeper, which slows a flood down at its source.
func (k *keeper) report(refusal routerkeeper.Refusal) {
	_ = k.channel.Send(routerkeeper.ToKeeper{Refused: &refusal}) // listen notices a dead channel
}

func (k *keeper) named(name string, addr netip.Addr) {
	_ = k.channel.Send(routerkeeper.ToKeeper{Named: &routerkeeper.Host{Name: name, Addr: addr}})
}

func (k *keeper) granted(domain egress.Domain) {
	_ = k.channel.Send(routerkeeper.ToKeeper{Granted: domain.String()})
}
