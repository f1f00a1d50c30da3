package proxy

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/stream"
	"lazaret/internal/stream/bulk"
	"lazaret/policy/egress"
)

// A download-only connection is carried like any other with HTTP/1: each request is checked and written anew, and
// responses pass unread. TLS is ended here and begun again, and HTTP/2 is not offered.

var (
	decryptedDownloads = semaphore.NewWeighted(maxDecryptedDownloads)
	heldQueries        = semaphore.NewWeighted(maxHeldQueries)
)

// carryDownloads takes HTTP, with or without TLS, and nothing else.
func (f *flow) carryDownloads(kind protocol) error {
	switch kind {
	case isHTTP:
	case isTLS:
		if !decryptedDownloads.TryAcquire(1) {
			return Refuse(routerkeeper.Busy, "connections to download-only names")
		}
		defer decryptedDownloads.Release(1)
		if err := f.decrypt(); err != nil {
			return err
		}
	case isOther, isUnknown:
		return Refuse(routerkeeper.Upload, "takes only HTTP and HTTPS")
	}
	err := f.carryHTTP()
	if refusal, ok := errors.AsType[*RefusedError](err); ok {
		f.Report(f.name, f.port, refusal)
		f.answer(refusal)
		return nil
	}
	return err
}

// decrypt puts the client's TLS between the flow and its socket.
func (f *flow) decrypt() error {
	if err := f.checkHello(); err != nil {
		return err
	}
	_ = f.client.SetReadDeadline(time.Time{})
	socket := &bulk.Batched{Conn: f.client}
	client, err := f.Accept(socket, f.name, "http/1.1")
	if err == nil {
		f.sealed, f.client = socket, &opening{Conn: client}
	}
	return err
}

// connectTLS reaches the server for a client whose TLS has been ended here.
func (f *flow) connectTLS() error {
	conn, err := f.Dialer.Dial(context.Background(), f.name, f.port)
	if err != nil {
		return err
	}
	socket := &bulk.Batched{Conn: conn}
	upstream := tls.Client(socket, &tls.Config{
		ServerName: f.name, RootCAs: f.Dialer.Roots(), NextProtos: []string{"http/1.1"}, MinVersion: tls.VersionTLS12,
	})
	ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
	defer cancel()
	if err := upstream.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return cmp.Or(Untrusted(err), failure(err))
	}
	socket.Batch(f.sealed)
	f.join(upstream, socket.EndBatch)
	return nil
}

// Untrusted returns a RefusedError if err is about a server's certificate, and otherwise nil.
func Untrusted(err error) error {
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Refuse(routerkeeper.Failure, "the host does not trust the server: "+unverified.Err.Error())
	}
	return nil
}

// Describe also gives the request the path by which it is judged.
func Describe(r *http.Request, name string, port uint16) egress.Request {
	egress.Normalize(r.URL)
	return egress.Request{
		Name: name, Port: port, Method: r.Method, URL: r.URL, Header: textproto.MIMEHeader(r.Header),
		HasBody: r.ContentLength != 0,
	}
}

// judgeRequest sets r.check for a query whose body must be checked too.
func (f *flow) judgeRequest(r *request, parsed *http.Request) (err error) {
	judged := Describe(parsed, f.name, f.port)
	if r.check, err = f.RefuseUpload(judged); err != nil {
		return &RefusedError{Reason: routerkeeper.Upload, Detail: err.Error(), Rule: egress.RuleFor(judged)}
	}
	if r.check == nil {
		return nil
	}
	r.encoding = parsed.Header.Values("Content-Encoding")
	r.expects = parsed.Header.Get("Expect") != ""
	parsed.Header.Del("Expect")
	return nil
}

// sendQuery reads a whole body and checks it before the server sees any part of its request.
func (f *flow) sendQuery(r request, via *url.URL) error {
	ctx, cancel := context.WithTimeout(context.Background(), openingTimeout)
	defer cancel()
	if heldQueries.Acquire(ctx, 1) != nil {
		return Refuse(routerkeeper.Busy, "queries to download-only names")
	}
	defer heldQueries.Release(1)
	if r.length > maxQuery {
		return errLongQuery
	}
	if r.expects {
		_, _ = io.WriteString(f.client, "HTTP/1.1 100 Continue\r\n\r\n") // the read below notices a failure
	}
	var body queryBuffer
	_ = f.client.SetReadDeadline(time.Now().Add(openingTimeout))
	if err := f.copyBody(&body, r.length); err != nil {
		return err
	} else if int64(len(body.held)) < r.length {
		return io.ErrUnexpectedEOF
	}
	_ = f.client.SetReadDeadline(time.Time{})
	var plain io.Reader = bytes.NewReader(body.held)
	if r.length < 0 {
		plain = httputil.NewChunkedReader(plain)
	}
	if err := CheckQuery(plain, r.encoding, r.check); err != nil {
		return Refuse(routerkeeper.Upload, err.Error())
	}
	if err := f.connectHTTP(via); err != nil {
		return err
	}
	_, err := f.upstream.Write(append(r.head, body.held...))
	return err
}

var errLongQuery = Refuse(routerkeeper.Upload, fmt.Sprintf("takes no query longer than %d MiB", maxQuery>>20))

// queryBuffer holds up to maxQuery bytes.
type queryBuffer struct{ held []byte }

func (b *queryBuffer) Write(p []byte) (int, error) {
	if len(b.held)+len(p) > maxQuery {
		return 0, errLongQuery
	}
	b.held = append(b.held, p...)
	return len(p), nil
}

// HoldQuery reads the whole body of a query, which counts against the limit on those until release is called.
func HoldQuery(ctx context.Context, untrusted io.Reader) (body []byte, release func(), err error) {
	if err := heldQueries.Acquire(ctx, 1); err != nil {
		return nil, func() {}, err
	}
	var buffer queryBuffer
	_, err = io.Copy(&buffer, untrusted)
	return buffer.held, func() { heldQueries.Release(1) }, err
}

// CheckQuery undoes the body's encodings, as the server will.
func CheckQuery(body io.Reader, encoding []string, check egress.BodyCheck) error {
	switch strings.Join(encoding, ",") {
	case "", "identity":
	case "gzip", "x-gzip":
		unzipped, err := gzip.NewReader(body)
		if err != nil {
			return errors.New("takes no query that it cannot read")
		}
		body = http.MaxBytesReader(nil, unzipped, maxUnzippedQuery)
	default:
		return errors.New("takes no query that it cannot read")
	}
	return check(bufio.NewReader(body))
}

// answer tells the client why its request goes nowhere, after the responses to its earlier ones.
func (f *flow) answer(refusal *RefusedError) {
	if f.upstream != nil {
		f.answering.Store(true)
		stream.CloseWrite(f.upstream)
		_ = f.upstream.SetReadDeadline(time.Now().Add(lastResponses))
		<-f.returned
	}
	status, text := explain(refusal, f.name)
	head := fmt.Sprintf("HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n",
		status, http.StatusText(status), len(text))
	_ = f.client.SetDeadline(time.Now().Add(lingering))
	_, _ = io.WriteString(f.client, head+text) // a client that has gone needs no answer
	// Closing with a body unread would reset the connection, and many clients read only once they have sent it all.
	stream.CloseWrite(f.client.Conn)
	_, _ = io.Copy(io.Discard, f.client)
}

func explain(refusal *RefusedError, name string) (status int, text string) {
	switch refusal.Reason {
	case routerkeeper.Upload:
		return http.StatusForbidden, fmt.Sprintf("lazaret: %s is download-only in this sandbox, and %s. "+
			"The user can allow more in allow_domains.\n", name, refusal.Detail)
	case routerkeeper.Mismatch:
		return http.StatusForbidden, "lazaret: this connection is for " + name + ", and Host names another\n"
	case routerkeeper.Address:
		return http.StatusForbidden, "lazaret: " + name + " resolves to an address that this sandbox may not reach\n"
	case routerkeeper.Failure:
		return http.StatusBadGateway, "lazaret: cannot reach " + name + ": " + refusal.Detail + "\n"
	case routerkeeper.Busy:
		return http.StatusServiceUnavailable, "lazaret: the sandbox has too many " + refusal.Detail + "\n"
	default:
		return http.StatusForbidden, "lazaret: " + name + " is download-only in this sandbox: " + refusal.Detail + "\n"
	}
}
