package egress

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/textproto"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// What a download can say to its server is bounded. The signed URLs of storage services come close to the first.
const (
	maxDownloadURL    = 3 << 10
	maxDownloadHeader = 4 << 10
)

// Request is the head of an HTTP request to a name that takes only some. Its URL has been through Normalize.
type Request struct {
	Name    string
	Port    uint16 // 0: PortHTTPS
	Method  string
	URL     *url.URL
	Header  textproto.MIMEHeader
	HasBody bool
}

// BodyCheck reads a request's whole body, uncompressed, and returns an error unless it is such a query.
type BodyCheck func(untrusted io.Reader) error

// overrides reports whether many servers would take the request for one with another method or path. CGI reads _ as -.
func (r Request) overrides() bool {
	for key := range r.Header {
		switch strings.ReplaceAll(strings.ToLower(key), "_", "-") {
		case "x-http-method-override", "x-http-method", "x-method-override", "x-original-url", "x-rewrite-url":
			return true
		}
	}
	for name := range r.parameters() {
		if name == "_method" || name == "$httpMethod" {
			return true
		}
	}
	return false
}

// parameters yields each name and value that some server would find in the query. URL.Query leaves out those that
// touch a semicolon, and all of them if there are very many. A part that cannot be unescaped comes as it is.
func (r Request) parameters() iter.Seq2[string, string] {
	unescape := func(text string) string {
		plain, _ := url.QueryUnescape(text)
		return cmp.Or(plain, text)
	}
	return func(yield func(name, value string) bool) {
		for parameter := range strings.FieldsFuncSeq(r.URL.RawQuery, func(c rune) bool { return c == '&' || c == ';' }) {
			name, value, _ := strings.Cut(parameter, "=")
			if !yield(unescape(name), unescape(value)) {
				return
			}
		}
	}
}

func (r Request) startsPush() bool {
	for name, value := range r.parameters() {
		if name == "service" && value == "git-receive-pack" {
			return true
		}
	}
	return false
}

func (r Request) isWebSocket() bool { return strings.EqualFold(r.Header.Get("Upgrade"), "websocket") }

// ruleMethod is the method that a rule must name. A WebSocket carries data out as a POST does.
func (r Request) ruleMethod() string {
	if r.Method == "GET" && r.isWebSocket() {
		return "POST"
	}
	return r.Method
}

func (r Request) headerSize() int {
	size := 0
	for key, values := range r.Header {
		for _, value := range values {
			size += len(key) + len(value)
		}
	}
	return size
}

// RefuseUpload is Rules.Admit for the rules of allow_domains. A name that no rule limits is judged as download-only.
func (p Policy) RefuseUpload(r Request) (BodyCheck, error) {
	if !p.Downloads.HasName(r.Name) {
		return Rules{{Domain: Domain{Name: r.Name, Port: r.Port}, DownloadOnly: true}}.Admit(r)
	}
	return p.rules.Admit(r)
}

// admitDownload returns an error unless the request only reads.
func admitDownload(r Request) (BodyCheck, error) {
	switch {
	case r.isWebSocket():
		return nil, errors.New("takes no WebSocket")
	case r.startsPush():
		return nil, errors.New("takes no git push")
	case len(r.URL.RequestURI()) > maxDownloadURL:
		return nil, fmt.Errorf("takes no URL longer than %d KiB", maxDownloadURL>>10)
	case r.headerSize() > maxDownloadHeader:
		return nil, fmt.Errorf("takes no headers longer than %d KiB", maxDownloadHeader>>10)
	case (r.Method == "GET" || r.Method == "HEAD") && r.HasBody:
		return nil, fmt.Errorf("takes no %s with a body", r.Method)
	case r.Method == "GET" || r.Method == "HEAD":
		return nil, nil
	}
	if check := readOnlyPost(r); check != nil {
		return check, nil
	}
	return nil, fmt.Errorf("takes no %.20s", r.Method)
}

// An audit is any JSON object, so only the registries get one: no stranger reads what they are sent.
var npmRegistries = []string{"registry.npmjs.org", "registry.yarnpkg.com"}

var npmAudits = []string{
	"/-/npm/v1/security/advisories/bulk", "/-/npm/v1/security/audits", "/-/npm/v1/security/audits/quick",
}

// readOnlyPost returns nil for any request but a git fetch, a Git LFS download or a package audit.
func readOnlyPost(r Request) BodyCheck {
	path := r.URL.EscapedPath()
	endsWith := func(suffix string) bool { return strings.HasSuffix(path, suffix) }
	switch {
	case r.Method != "POST" || r.URL.RawQuery != "" || !isPlainPath(path):
		return nil
	case endsWith("/git-upload-pack") && r.Header.Get("Content-Type") == "application/x-git-upload-pack-request":
		return checkFetch
	case endsWith("/info/lfs/objects/batch"):
		return checkLFSDownload
	case slices.Contains(npmRegistries, r.Name) && slices.Contains(npmAudits, path):
		return checkAudit
	case r.Name == "api.osv.dev" && (path == "/v1/query" || path == "/v1/querybatch"):
		return checkAudit
	}
	return nil
}

// isPlainPath reports whether every server would agree on where a path ends. Only a space may be escaped.
func isPlainPath(escaped string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~+@/"
	return strings.Trim(strings.ReplaceAll(escaped, "%20", ""), allowed) == "" &&
		!slices.Contains(strings.Split(escaped, "/"), "..")
}

// fetchWords start the lines that a client may send to git-upload-pack, in any version of the protocol.
var fetchWords = []string{
	"want", "want-ref", "have", "done", "shallow", "deepen", "deepen-since", "deepen-not", "deepen-relative", "filter",
	"command", "agent", "object-format", "session-id", "server-option", "promisor-remote",
	"thin-pack", "no-progress", "include-tag", "ofs-delta", "sideband-all", "wait-for-done", "packfile-uris",
	"peel", "symrefs", "unborn", "ref-prefix", "size", "oid",
}

func checkFetch(untrusted io.Reader) error {
	const lengthSize, lastDelimiter, maxLine = 4, 2, 4 << 10
	errNoFetch := errors.New("takes only a fetch at git-upload-pack")
	buffer := make([]byte, maxLine)
	for {
		if _, err := io.ReadFull(untrusted, buffer[:lengthSize]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return errNoFetch
		}
		length, err := strconv.ParseUint(string(buffer[:lengthSize]), 16, 16)
		if err == nil && length <= lastDelimiter {
			continue
		} else if err != nil || length <= lengthSize || length > maxLine {
			return errNoFetch
		}
		line := buffer[:length-lengthSize]
		if _, err := io.ReadFull(untrusted, line); err != nil {
			return errNoFetch
		}
		if end := bytes.IndexAny(line, " =\n"); end >= 0 {
			line = line[:end]
		}
		if !slices.Contains(fetchWords, string(line)) {
			return errNoFetch
		}
	}
}

// onlyDownload judges every key that could be the operation. If there are several, or one in capitals, servers differ
// on which counts.
type onlyDownload bool

func (given *onlyDownload) UnmarshalJSON(value []byte) error {
	if string(value) != `"download"` {
		return errors.New("another operation")
	}
	*given = true
	return nil
}

func checkLFSDownload(untrusted io.Reader) error {
	var batch struct {
		Operation onlyDownload `json:"operation"`
	}
	if !decodeObject(untrusted, &batch) || !bool(batch.Operation) {
		return errors.New("takes no Git LFS upload")
	}
	return nil
}

func checkAudit(untrusted io.Reader) error {
	if !decodeObject(untrusted, new(struct{})) {
		return errors.New("takes only a JSON object for an audit")
	}
	return nil
}

func decodeObject[T any](untrusted io.Reader, fields *T) bool {
	text, err := io.ReadAll(untrusted)
	return err == nil && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && json.Unmarshal(text, fields) == nil
}
