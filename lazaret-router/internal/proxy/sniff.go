package proxy

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/policy/egress"
)

type protocol int

const (
	isUnknown protocol = iota // more bytes are needed
	isTLS
	isHTTP
	isOther
)

// classify names the protocol that starts with these bytes. It calls HTTP whatever a lenient server might.
func classify(untrusted []byte) protocol {
	const blanks = " \t\r\n\v\f"
	if len(untrusted) > 0 && untrusted[0] >= changeCipherRecord && untrusted[0] <= dataRecord {
		return classifyRecord(untrusted)
	}
	line, _, complete := bytes.Cut(bytes.TrimLeft(untrusted, blanks), []byte("\n"))
	for _, b := range line {
		if strings.IndexByte(blanks, b) >= 0 {
			break
		} else if !httpguts.IsTokenRune(rune(b)) {
			return isOther // the first word is no method
		}
	}
	switch {
	case !complete:
		return isUnknown
	case bytes.Contains(bytes.ToUpper(line), []byte("HTTP/")):
		return isHTTP
	}
	return isOther
}

// The types of TLS record.
const (
	changeCipherRecord = 0x14 + iota
	alertRecord
	handshakeRecord
	dataRecord
)

// classifyRecord allows for servers that skip a warning before the hello, or ignore a record's version.
func classifyRecord(b []byte) protocol {
	const majorVersion, clientHello, alertLength = 3, 1, 2
	switch {
	case len(b) > 1 && b[1] == majorVersion:
		return isTLS
	case len(b) < 6:
		return isUnknown
	case b[0] == handshakeRecord && b[5] == clientHello, b[0] == alertRecord && b[3] == 0 && b[4] == alertLength:
		return isTLS
	}
	return isOther
}

// sniff reads until the protocol is known. A web port takes only those whose name can be checked, and SSH.
func (f *flow) sniff(web bool) (protocol, error) {
	if !web {
		return f.sniffAny()
	}
	_ = f.client.SetReadDeadline(time.Now().Add(openingTimeout))
	for {
		if err := f.client.fill(); errors.Is(err, os.ErrDeadlineExceeded) {
			return isUnknown, Refuse(routerkeeper.Malformed, "it said nothing for a minute")
		} else if err != nil {
			return isUnknown, err
		}
		kind := classify(f.client.held)
		if kind == isOther && !bytes.HasPrefix(f.client.held, []byte("SSH-")) {
			return kind, Refuse(routerkeeper.Malformed, "it is not HTTP, TLS or SSH")
		} else if kind != isUnknown {
			return kind, nil
		}
	}
}

// sniffAny must not stall a protocol whose first message looks like the start of a request line. After a pause it
// lets such bytes through but goes on watching, or a slow client could take a request past the check.
func (f *flow) sniffAny() (protocol, error) {
	sent := 0
	for {
		err := f.client.fill()
		_ = f.client.SetReadDeadline(time.Time{})
		kind := classify(f.client.held)
		switch {
		case errors.Is(err, io.EOF), kind == isOther:
			f.client.discard(sent)
			return isOther, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			if _, err := f.upstream.Write(f.client.held[sent:]); err != nil {
				return kind, err
			}
			sent = len(f.client.held)
		case err != nil:
			return kind, err
		case kind == isUnknown:
			_ = f.client.SetReadDeadline(time.Now().Add(hesitation))
		case sent > 0:
			return kind, Refuse(routerkeeper.Malformed, "its first line came too slowly")
		default:
			return kind, nil
		}
	}
}

// checkHello reads a whole ClientHello, and leaves it held.
func (f *flow) checkHello() error {
	for {
		claimed, err := serverName(f.client.held)
		if err == nil {
			return sameName(claimed, f.name)
		} else if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return Refuse(routerkeeper.Malformed, "its TLS ClientHello is not valid")
		}
		if err := f.client.fill(); err != nil {
			return err
		}
	}
}

// serverName lets crypto/tls do the parsing, and stops it as soon as it has the hello.
func serverName(untrusted []byte) (name string, err error) {
	found := false
	err = tls.Server(recording{reader: bytes.NewReader(untrusted)}, &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name, found = hello.ServerName, true
			return nil, errors.ErrUnsupported
		},
	}).Handshake()
	if found {
		return name, nil
	}
	return "", err
}

// recording is as much of a connection as that handshake uses.
type recording struct {
	net.Conn
	reader io.Reader
}

func (r recording) Read(p []byte) (int, error) { return r.reader.Read(p) }
func (recording) Write(p []byte) (int, error)  { return len(p), nil }

// sameName refuses a missing name too: a shared server would answer for its default site.
func sameName(claimed, name string) error {
	if parsed, err := egress.ParseName(claimed); err != nil || parsed != name {
		return Refuse(routerkeeper.Mismatch, claimed)
	}
	return nil
}

// CheckHost returns a RefusedError unless host, the value of a Host header, names name.
func CheckHost(host, name string) error {
	bare, port, _ := strings.Cut(host, ":")
	if strings.Trim(port, "0123456789") != "" {
		return Refuse(routerkeeper.Mismatch, host)
	}
	return sameName(bare, name)
}
