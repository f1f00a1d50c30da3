package dns

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"net/netip"
	"strings"
	"sync/atomic"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sync/singleflight"

	"lazaret/internal/proto/routerkeeper"
)

// Resolver finds the real addresses of names. It keeps no cache, so a change of address is followed at once.
type Resolver struct {
	// Exchange sends a message to the host's resolver and returns its answer.
	Exchange func(query []byte) ([]byte, error)
	Hosts    map[string][]netip.Addr
	Search   []string // tried for a name without dots
	IPv6     bool

	lookups singleflight.Group
	open    atomic.Int32
}

var errNoAddress = errors.New("the name has no address")

// Lookup returns at least one address, IPv4 first. Callers must not change the result, which they may share.
func (r *Resolver) Lookup(ctx context.Context, name string) ([]netip.Addr, error) {
	if fixed := r.Hosts[name]; fixed != nil {
		return fixed, nil
	}
	// A lookup outlives a caller that gives up, so it is counted until its result is in.
	if r.open.Add(1) > maxLookups {
		r.open.Add(-1)
		return nil, routerkeeper.ErrBusy
	}
	done := make(chan singleflight.Result, 1)
	go func() {
		defer r.open.Add(-1)
		addrs, err, _ := r.lookups.Do(name, func() (any, error) { return r.search(name) })
		done <- singleflight.Result{Val: addrs, Err: err}
	}()
	select {
	case result := <-done:
		addrs, _ := result.Val.([]netip.Addr)
		return addrs, result.Err
	case <-ctx.Done():
		return nil, errors.New("the host's resolver did not answer")
	}
}

func (r *Resolver) search(name string) ([]netip.Addr, error) {
	if !strings.Contains(name, ".") {
		for _, domain := range r.Search {
			if addrs, err := r.both(name + "." + domain); err == nil {
				return addrs, nil
			}
		}
	}
	return r.both(name)
}

func (r *Resolver) both(name string) ([]netip.Addr, error) {
	second := make(chan []netip.Addr, 1)
	if r.IPv6 {
		go func() {
			addrs, _ := r.addresses(name, dnsmessage.TypeAAAA) // the other lookup's error will do
			second <- addrs
		}()
	} else {
		second <- nil
	}
	addrs, err := r.addresses(name, dnsmessage.TypeA)
	addrs = append(addrs, <-second...)
	if len(addrs) == 0 {
		return nil, cmp.Or(err, errNoAddress)
	}
	return addrs, nil
}

func (r *Resolver) addresses(name string, kind dnsmessage.Type) ([]netip.Addr, error) {
	full, err := dnsmessage.NewName(name + ".")
	if err != nil {
		return nil, err
	}
	answer, err := r.ask(dnsmessage.Question{Name: full, Type: kind, Class: dnsmessage.ClassINET}, true)
	if err != nil {
		return nil, err
	}
	return parseAddresses(answer)
}

// parseAddresses takes every address in the answer section, wherever its aliases led. The address rules judge them.
func parseAddresses(untrusted []byte) ([]netip.Addr, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(untrusted)
	if err != nil {
		return nil, err
	}
	if header.RCode != dnsmessage.RCodeSuccess && header.RCode != dnsmessage.RCodeNameError {
		return nil, errors.New("the host's resolver answered " + strings.TrimPrefix(header.RCode.String(), "RCode"))
	}
	var addrs []netip.Addr
	for err = parser.SkipAllQuestions(); err == nil && len(addrs) < maxAddrs; {
		var record dnsmessage.Resource
		record, err = parser.Answer()
		switch body := record.Body.(type) {
		case *dnsmessage.AResource:
			addrs = append(addrs, netip.AddrFrom4(body.A))
		case *dnsmessage.AAAAResource:
			addrs = append(addrs, netip.AddrFrom16(body.AAAA).Unmap())
		}
	}
	return addrs, nil
}

// ask builds a query that holds nothing but the question.
func (r *Resolver) ask(question dnsmessage.Question, extended bool) ([]byte, error) {
	var id [2]byte
	_, _ = rand.Read(id[:]) // never fails
	message := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: binary.BigEndian.Uint16(id[:]), RecursionDesired: true},
		Questions: []dnsmessage.Question{question},
	}
	if extended {
		options := dnsmessage.Resource{Body: &dnsmessage.OPTResource{}}
		if err := options.Header.SetEDNS0(extendedUDP, dnsmessage.RCodeSuccess, false); err != nil {
			return nil, err
		}
		message.Additionals = []dnsmessage.Resource{options}
	}
	packed, err := message.Pack()
	if err != nil {
		return nil, err
	}
	answer, err := r.Exchange(packed)
	if err != nil {
		return nil, err
	}
	if _, err := new(dnsmessage.Parser).Start(answer); err != nil {
		return nil, err
	}
	return answer, nil
}
