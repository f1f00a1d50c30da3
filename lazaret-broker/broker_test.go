package main

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lazaret/internal/brokerhost"
	"lazaret/internal/event"
	"lazaret/internal/hostcall"
	"lazaret/internal/pki"
	"lazaret/internal/wire"
	"lazaret/policy/command"
)

const goodRequest = `{"request_id":"1","profile":"shell","command":"echo 'a b'","justification":""}`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The real, confined binary runs here with no sandbox: the test is its keeper and its client.
func TestCertificatesExpireAndAreRenewed(t *testing.T) {
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-o", dir, ".")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	must(t, build.Run())

	files, renewals := map[string][]byte{}, make(chan []byte, 1000)
	socket := filepath.Join(dir, "socket")
	broker, err := brokerhost.Start(brokerhost.Config{
		Binary: filepath.Join(dir, program), Socket: socket, Profile: "shell", SandboxID: "box", Lifetime: 2 * time.Second,
		Start: (*exec.Cmd).Start, Record: func(event.Event) {}, Lost: func(err error) { t.Error(err) },
		Share: func(file string, data []byte) error {
			if file == hostcall.CertificateFile {
				renewals <- data
			} else {
				files[file] = data
			}
			return nil
		},
	})
	must(t, err)
	defer broker.Stop()
	must(t, broker.Ready(t.Context()))

	accepted := func(certificate []byte) bool {
		config, _, err := pki.ClientConfig(files[hostcall.AuthorityFile], certificate, files[hostcall.KeyFile])
		must(t, err)
		conn, err := wire.Dial(socket)
		must(t, err)
		defer conn.Close()
		client := tls.Client(conn, config)
		_, _ = io.WriteString(client, goodRequest)
		var response hostcall.Response
		return json.NewDecoder(client).Decode(&response) == nil && response.Status == hostcall.Unavailable
	}
	next := func() []byte {
		select {
		case certificate := <-renewals:
			return certificate
		case <-time.After(time.Minute):
			t.Fatal("no renewal came")
			return nil
		}
	}
	first := next()
	for range 3 { // one and a half lifetimes
		next()
	}
	if accepted(first) {
		t.Error("an expired certificate was accepted")
	}
	for tries := 0; !accepted(next()); tries++ {
		if tries == 30 {
			t.Fatal("no renewed certificate was accepted")
		}
	}
}

func FuzzReadRequest(f *testing.F) {
	for _, seed := range []string{
		goodRequest, goodRequest + "\n", goodRequest + "x", `{"request_id":"1","profile":"shell","url":"https://example.com/"}`,
		`{"request_id":"1","profile":"shell","command_base64":"YSD/"}`, `{"command":"a","command":"b"}`, `{"command":"\ud800"}`, strings.Repeat("[", 99),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, untrusted []byte) {
		request, err := readRequest(bytes.NewReader(untrusted), "shell")
		if len(request.ID) > hostcall.MaxID {
			t.Errorf("an id of %d bytes would be sent back", len(request.ID))
		}
		if err != nil {
			return
		}
		if _, err := command.Parse(request.RawCommand()); request.Profile != "shell" || (err == nil) == (request.URL != "") {
			t.Errorf("accepted %+v", request)
		}
	})
}
