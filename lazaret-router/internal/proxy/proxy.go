// Package proxy carries the sandbox's connections to names.
//
// The kernel redirects each connection to a synthetic address here. The address gives the name; the name is judged,
// resolved, and its addresses are judged. If the stream names a host itself, in a ClientHello or in HTTP requests,
// that must be the same name. TLS is decrypted here only for download-only names.
package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/stream"
	"lazaret/internal/stream/bulk"
	"lazaret/policy/egress"
)

// Server serves redirected connections. Set every field before use.
type Server struct {
	// Name returns the name that a synthetic address stands for.
	Name func(netip.Addr) (string, bool)
	// Judge returns "" if a connection may go on. It may wait for the user.
	Judge func(name string, port uint16) routerkeeper.Reason
	// Decrypted lists the domains whose TLS connections go to Decrypt, which returns when the connection is over.
	Decrypted egress.Domains
	Decrypt   func(conn net.Conn, name string, port uint16) error
	// DownloadOnly says which connections must have each request pass RefuseUpload. Accept ends their TLS.
	DownloadOnly func(name string, port uint16) bool
	RefuseUpload func(egress.Request) (egress.BodyCheck, error)
	Accept       func(conn net.Conn, name string, protocols ...string) (*tls.Conn, error)

	Dialer  *Dialer
	Refused func(routerkeeper.Refusal)
}

// RefusedError ends a connection for a reason that the user is told. Report adds the name and the port.
type RefusedError routerkeeper.Refusal

func (e *RefusedError) Error() string { return string(e.Reason) + ": " + e.Detail }

// Refuse returns a RefusedError.
func Refuse(reason routerkeeper.Reason, detail string) error {
	return &RefusedError{Reason: reason, Detail: detail}
}

// Report passes a RefusedError on. Other errors are the ordinary ends of connections.
func (s *Server) Report(name string, port uint16, err error) {
	const maxDetail = 300
	if r, ok := errors.AsType[*RefusedError](err); ok {
		refusal := routerkeeper.Refusal(*r)
		refusal.Name, refusal.Port, refusal.Detail = name, port, r.Detail[:min(len(r.Detail), maxDetail)]
		s.Refused(refusal)
	}
}

// Serve returns when listener is closed.
func (s *Server) Serve(listener *net.TCPListener) error {
	slots := semaphore.NewWeighted(maxConnections)
	for {
		client, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return err
		} else if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors, which passes
			continue
		}
		to := originalDestination(client)
		name, known := s.Name(to.Addr())
		switch {
		case !known:
			if egress.Synthetic.Contains(to.Addr()) { // as when a program has kept an address from an earlier launch
				s.Refused(routerkeeper.Refusal{Reason: routerkeeper.Address, Addr: to.Addr(), Port: to.Port()})
			}
			stream.Reset(client)
		case slots.TryAcquire(1):
			go func() {
				defer slots.Release(1)
				s.serve(client, name, to.Port())
			}()
		default:
			s.Report(name, to.Port(), Refuse(routerkeeper.Busy, "connections"))
			stream.Reset(client)
		}
	}
}

// originalDestination returns the zero value if the kernel does not know it.
func originalDestination(conn *net.TCPConn) (to netip.AddrPort) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			// The option yields a sockaddr_in. This getter is the one in package unix with room for it.
			if option, err := unix.GetsockoptIPv6Mreq(int(fd), unix.SOL_IP, unix.SO_ORIGINAL_DST); err == nil {
				b := option.Multiaddr
				to = netip.AddrPortFrom(netip.AddrFrom4([4]byte(b[4:8])), uint16(b[2])<<8|uint16(b[3]))
			}
		})
	}
	return to
}

// flow is one connection. Its goroutine moves the client's bytes; a second one, started by connect, the server's.
type flow struct {
	*Server
	name     string
	port     uint16
	client   *opening
	upstream net.Conn      // nil until connect
	returned chan struct{} // closed when the server's side has ended

	downloadOnly bool
	sealed       *bulk.Batched // what lies under client, if its TLS is ended here
	answering    atomic.Bool   // the router has an answer of its own, so the server's end must not reach the client
}

func (s *Server) serve(client net.Conn, name string, port uint16) {
	socket := &opening{Conn: client}
	f := &flow{Server: s, name: name, port: port, client: socket}
	err := f.run()
	f.client.discard(len(f.client.held))
	s.Report(name, port, err)
	if f.upstream != nil {
		// After a failed write the server may still have an answer on its way, such as why it stopped reading.
		if _, isRefusal := errors.AsType[*RefusedError](err); isRefusal || f.client.broken {
			stream.Reset(f.upstream)
		}
		stream.CloseWrite(f.upstream)
		<-f.returned
		_ = f.upstream.Close()
	} else if err != nil {
		stream.Reset(client)
	}
	socket.discard(len(socket.held))
	_ = f.client.Close()
}

func (f *flow) run() error {
	if reason := f.Judge(f.name, f.port); reason == routerkeeper.Busy {
		return Refuse(reason, "open questions")
	} else if reason != "" {
		return Refuse(reason, "")
	}
	decrypted := f.Decrypted.Allows(f.name, f.port)
	f.downloadOnly = f.DownloadOnly(f.name, f.port)
	web := decrypted || f.downloadOnly || f.port == egress.PortHTTP || f.port == egress.PortHTTPS
	if !web { // the server may be the first to speak
		if err := f.connect(); err != nil {
			return err
		}
	}
	kind, err := f.sniff(web)
	if err != nil {
		return err
	}
	if f.downloadOnly && (!decrypted || kind != isTLS) { // Decrypt judges requests itself
		return f.carryDownloads(kind)
	}
	switch kind {
	case isHTTP:
		return f.carryHTTP()
	case isTLS:
		if err := f.checkHello(); err != nil {
			return err
		}
		if decrypted {
			_ = f.client.SetReadDeadline(time.Time{})
			return f.Decrypt(f.client, f.name, f.port)
		}
	case isOther, isUnknown:
	}
	if err := f.connect(); err != nil {
		return err
	}
	return f.client.copyTo(f.upstream, stream.Everything)
}

func (f *flow) connect() error {
	if f.upstream != nil {
		return nil
	}
	upstream, err := f.Dialer.Dial(context.Background(), f.name, f.port)
	if err == nil {
		f.join(upstream, nil)
	}
	return err
}

// join starts the server's side. From here on a connection may be idle for as long as its ends like.
// If the server's bytes are gathered on their way, flush sends the last of them.
func (f *flow) join(upstream net.Conn, flush func() error) {
	client := f.client.Conn
	_ = client.SetReadDeadline(time.Time{})
	f.upstream, f.returned = upstream, make(chan struct{})
	go func() {
		defer close(f.returned)
		failure := errors.Join(bulk.Splice(client, upstream, stream.Everything))
		if flush != nil {
			failure = errors.Join(failure, flush())
		}
		if !f.answering.Load() {
			stream.EndAnswer(client, upstream, failure)
		}
	}()
}
