package proxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/stream"
	"lazaret/policy/egress"
)

// request is what remains of a checked head.
type request struct {
	head      []byte // written anew, so that the server reads what was checked
	length    int64  // of the body; -1 if it is chunked
	websocket bool

	// These are for a query to a download-only name.
	check    egress.BodyCheck
	encoding []string
	expects  bool // the client waits for leave to send the body
}

// carryHTTP checks every request, since one connection can name a different Host in each. Responses pass unread.
func (f *flow) carryHTTP() error {
	var via *url.URL
	if f.upstream == nil && f.sealed == nil {
		via = f.Dialer.plainProxy(f.name, f.port)
	}
	for {
		websocket, err := f.carryRequest(via)
		if err != nil {
			return err
		}
		if websocket && f.framesFollow() {
			return f.client.copyTo(f.upstream, stream.Everything)
		}
	}
}

func (f *flow) carryRequest(via *url.URL) (websocket bool, err error) {
	r, err := f.nextRequest(via)
	if err != nil {
		return false, err
	}
	if r.check != nil {
		return false, f.sendQuery(r, via)
	}
	if err := f.connectHTTP(via); err != nil {
		return false, err
	}
	if _, err := f.upstream.Write(r.head); err != nil {
		return false, err
	}
	return r.websocket, f.copyBody(f.upstream, r.length)
}

func (f *flow) connectHTTP(via *url.URL) error {
	switch {
	case f.upstream != nil:
		return nil
	case f.sealed != nil:
		return f.connectTLS()
	case via == nil:
		return f.connect()
	}
	upstream, err := f.Dialer.dialPlainProxy(context.Background(), via, f.name, f.port)
	if err == nil {
		f.join(upstream, nil)
	}
	return err
}

func (f *flow) nextRequest(via *url.URL) (request, error) {
	for {
		f.client.discard(len(f.client.held) - len(bytes.TrimLeft(f.client.held, "\r\n")))
		if length := headLength(f.client.held); length > 0 {
			defer f.client.discard(length)
			return f.rewrite(f.client.held[:length], via)
		}
		if err := f.client.fill(); err != nil {
			return request{}, err
		}
	}
}

// headLength returns the offset after the first empty line, or 0.
func headLength(held []byte) int {
	length := 0
	for line := range bytes.Lines(held) {
		length += len(line)
		if string(line) == "\r\n" || string(line) == "\n" {
			return length
		}
	}
	return 0
}

// rewrite checks the head of a request. With via, it addresses the request to that proxy.
func (f *flow) rewrite(untrusted []byte, via *url.URL) (request, error) {
	r, err := http.ReadRequest(bufio.NewReaderSize(bytes.NewReader(untrusted), len(untrusted)))
	switch {
	case err != nil:
		return request{}, Refuse(routerkeeper.Malformed, "its HTTP request is not valid")
	case r.ProtoMajor != 1:
		return request{}, Refuse(routerkeeper.Malformed, "it is HTTP/2 without TLS")
	case strings.EqualFold(r.Method, http.MethodConnect) || r.URL.Opaque != "":
		return request{}, Refuse(routerkeeper.Malformed, "it asks for a tunnel")
	case via != nil && IsTrace(r.Method):
		return request{}, Refuse(routerkeeper.Malformed, "it asks the host's proxy for a trace")
	}
	if err := CheckHost(r.Host, f.name); err != nil {
		return request{}, err
	}
	checked := request{length: r.ContentLength, websocket: KeepOnlyWebSocket(r.Header)}
	if f.downloadOnly {
		if err := f.judgeRequest(&checked, r); err != nil {
			return request{}, err
		}
	}
	target := r.RequestURI
	if r.URL.IsAbs() || f.downloadOnly {
		target = r.URL.RequestURI()
	}
	if via != nil {
		r.Host = strings.TrimSuffix(hostPort(f.name, f.port), ":80")
		target = "http://" + r.Host + strings.TrimPrefix(target, "*")
		authorize(r.Header, via)
	}
	r.Header.Del("Host")
	if r.ContentLength < 0 {
		r.Header.Set("Transfer-Encoding", "chunked")
	}
	var head bytes.Buffer
	fmt.Fprintf(&head, "%s %s %s\r\nHost: %s\r\n", r.Method, target, r.Proto, r.Host)
	_ = r.Header.Write(&head) // a Buffer never fails
	head.WriteString("\r\n")
	checked.head = head.Bytes()
	return checked, nil
}

// IsTrace reports whether a method has the request sent back, with any credential that was added on the way.
func IsTrace(method string) bool {
	return strings.EqualFold(method, http.MethodTrace) || strings.EqualFold(method, "TRACK")
}

// KeepOnlyWebSocket removes any other offer to change protocols, after which requests could not be checked.
// It reports whether an offer remains.
func KeepOnlyWebSocket(header http.Header) bool {
	if offers := header.Values("Upgrade"); len(offers) == 1 && strings.EqualFold(offers[0], "websocket") {
		return true
	}
	header.Del("Upgrade")
	return false
}

// framesFollow tells an accepted WebSocket from an ignored offer by what the client sends next. A client's frame
// starts with a byte that no request starts with, and has its mask bit set.
func (f *flow) framesFollow() bool {
	for len(f.client.held) < 2 {
		if f.client.fill() != nil {
			return false
		}
	}
	const final, compressed, masked = 0x80, 0x40, 0x80
	first, second := f.client.held[0], f.client.held[1]
	return second&masked != 0 && (first&final != 0 || first&^compressed == 1 || first&^compressed == 2)
}

func (f *flow) copyBody(dst io.Writer, length int64) error {
	if length < 0 {
		return f.copyChunks(dst)
	}
	return f.client.copyTo(dst, length)
}

// copyChunks passes a chunked body on in its plainest form, without extensions or trailers.
func (f *flow) copyChunks(dst io.Writer) error {
	malformed := Refuse(routerkeeper.Malformed, "its chunked body is not valid")
	for {
		line, err := f.nextLine()
		if err != nil {
			return err
		}
		digits, _, _ := strings.Cut(line, ";")
		size, err := strconv.ParseUint(strings.TrimRight(digits, " \t"), 16, 62)
		if err != nil {
			return malformed
		}
		if _, err := fmt.Fprintf(dst, "%x\r\n", size); err != nil {
			return err
		}
		if err := f.client.copyTo(dst, int64(size)); err != nil {
			return err
		}
		for line, err = f.nextLine(); err == nil && line != ""; line, err = f.nextLine() {
			if size > 0 {
				return malformed
			}
		}
		if err == nil {
			_, err = io.WriteString(dst, "\r\n")
		}
		if err != nil || size == 0 {
			return err
		}
	}
}

func (f *flow) nextLine() (string, error) {
	for {
		if line, _, found := bytes.Cut(f.client.held, []byte("\n")); found {
			defer f.client.discard(len(line) + 1)
			return string(bytes.TrimSuffix(line, []byte("\r"))), nil
		}
		if err := f.client.fill(); errors.Is(err, io.EOF) {
			return "", io.ErrUnexpectedEOF
		} else if err != nil {
			return "", err
		}
	}
}
