package escalation

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"lazaret/internal/pki"
	"lazaret/internal/proto/agentbroker"
	"lazaret/internal/proto/brokerkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/event"
	"lazaret/lazaret-launch/internal/restart"
)

const goodRequest = `{"request_id":"1","profile":"shell","command":"echo 'a b'","justification":""}`

// The real, confined binary runs here with no sandbox: the test is its keeper and its client.
func TestCertificatesExpireAndAreRenewed(t *testing.T) {
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-o", dir, "lazaret/lazaret-broker")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	must(t, build.Run())

	files, renewals := map[string][]byte{}, make(chan []byte, 1000)
	socket := filepath.Join(dir, "socket")
	broker, err := Serve(Config{
		Binary: filepath.Join(dir, "lazaret-broker"), Socket: socket, Profile: "shell", SandboxID: "box", Lifetime: 2 * time.Second,
		Start: (*exec.Cmd).Start, Record: func(event.Event) {},
		Share: func(file string, data []byte) error {
			if file == brokerkeeper.CertificateFile {
				renewals <- data
			} else {
				files[file] = data
			}
			return nil
		},
	}, func(change restart.Change) { t.Error(change.Cause) })
	must(t, err)
	defer broker.Stop()
	must(t, broker.Ready(t.Context()))

	accepted := func(certificate []byte) bool {
		config, _, err := pki.ClientConfig(files[brokerkeeper.AuthorityFile], certificate, files[brokerkeeper.KeyFile])
		must(t, err)
		conn, err := wire.Dial(socket)
		must(t, err)
		defer conn.Close()
		client := tls.Client(conn, config)
		_, _ = io.WriteString(client, goodRequest)
		var response agentbroker.Response
		return json.NewDecoder(client).Decode(&response) == nil && response.Status == agentbroker.Unavailable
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
