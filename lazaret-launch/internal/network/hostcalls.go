package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"syscall"

	"golang.org/x/sync/semaphore"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/stream"
)

// hostCalls serves the router's calls. It moves their bytes without reading them. It never hands over a socket of the
// host's namespace, which could be connected again to anywhere.
type hostCalls struct {
	ctx     context.Context
	proxy   routerkeeper.Proxy
	send    func(routerkeeper.ToRouter, ...*os.File) error
	queries *semaphore.Weighted
	tunnels *semaphore.Weighted
	logins  *semaphore.Weighted
	login   func(routerkeeper.LoginCall) (routerkeeper.Result, error)
}

func newHostCalls(ctx context.Context, proxy routerkeeper.Proxy, send func(routerkeeper.ToRouter, ...*os.File) error,
) *hostCalls {
	return &hostCalls{
		ctx: ctx, proxy: proxy, send: send,
		// Twice the router's limit, because it may reuse a place just before that is freed here.
		queries: semaphore.NewWeighted(2 * routerkeeper.MaxQueries),
		tunnels: semaphore.NewWeighted(routerkeeper.MaxTunnels),
		logins:  semaphore.NewWeighted(2 * routerkeeper.MaxLogins),
	}
}

// start returns an error only for a call that an honest router would not make.
func (h *hostCalls) start(call routerkeeper.Call) error {
	serve, slots := h.query, h.queries
	if call.Tunnel != "" {
		serve, slots = h.tunnel, h.tunnels
	} else if call.Login != nil {
		serve, slots = h.useLogin, h.logins
	} else if len(call.Query) < dnsHeaderSize || len(call.Query) > maxQueryBytes {
		return errors.New("its call is not a DNS query")
	}
	if !slots.TryAcquire(1) {
		h.fail(call, errors.New("too many calls to the host are open"))
		return nil
	}
	go func() {
		defer slots.Release(1)
		if err := serve(call); err != nil {
			h.fail(call, err)
		}
	}()
	return nil
}

// fail need not care if its message is lost: the router has then gone.
func (h *hostCalls) fail(call routerkeeper.Call, err error) {
	_ = h.send(routerkeeper.ToRouter{Result: &routerkeeper.Result{Seq: call.Seq, Error: err.Error()}})
}

func (h *hostCalls) query(call routerkeeper.Call) error {
	answer, err := exchange(h.ctx, readResolvConf().servers, call.Query)
	if err == nil {
		_ = h.send(routerkeeper.ToRouter{Result: &routerkeeper.Result{Seq: call.Seq, Answer: answer}})
	}
	return err
}

func (h *hostCalls) useLogin(call routerkeeper.Call) error {
	result, err := h.login(*call.Login)
	if err == nil {
		result.Seq = call.Seq
		_ = h.send(routerkeeper.ToRouter{Result: &result})
	}
	return err
}

func (h *hostCalls) tunnel(call routerkeeper.Call) error {
	u, err := url.Parse(map[routerkeeper.Tunnel]string{
		routerkeeper.TunnelHTTPS: h.proxy.HTTPS, routerkeeper.TunnelHTTP: h.proxy.HTTP,
	}[call.Tunnel])
	if err != nil || u.Host == "" {
		return errors.New("the host has no such proxy")
	}
	proxy, err := (&net.Dialer{Timeout: proxyTimeout}).DialContext(h.ctx, "tcp", u.Host)
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("cannot reach the host's proxy: %w", errno)
	} else if err != nil { // its text has the proxy's address, and may be shown to the sandbox
		return errors.New("cannot reach the host's proxy: it does not resolve, or does not answer")
	}
	defer func() { _ = proxy.Close() }()
	router, theirs, err := wire.SocketPair()
	if err != nil {
		return err
	}
	defer func() { _ = router.Close() }()
	err = h.send(routerkeeper.ToRouter{Result: &routerkeeper.Result{Seq: call.Seq}}, theirs)
	wire.CloseAll(theirs)
	if err != nil {
		return err
	}
	// A router that has died must not leave the keeper waiting for a proxy that says nothing.
	defer context.AfterFunc(h.ctx, func() { _ = proxy.Close() })()
	stream.Join(router, proxy)
	return nil
}
