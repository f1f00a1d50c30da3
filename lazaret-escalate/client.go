package main

import (
	"crypto/rand"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/pki"
	"lazaret/internal/plan"
	"lazaret/internal/proto/agentbroker"
	"lazaret/internal/proto/brokerkeeper"
	"lazaret/internal/proto/wire"
)

// call sends one request to the broker. Closing withdrawn takes it back. Every failure becomes a response.
func call(withdrawn <-chan struct{}, request agentbroker.Request) agentbroker.Response {
	var id [6]byte
	_, _ = rand.Read(id[:]) // never fails
	request.ID = hex.EncodeToString(id[:])
	refusal := func(status agentbroker.Status, err error) agentbroker.Response {
		return agentbroker.Refusal(request.ID, status, err)
	}

	broker, profile, err := connect()
	if err != nil {
		return refusal(agentbroker.Unavailable, err)
	}
	done := make(chan struct{})
	defer close(done)
	go func() {
		select {
		case <-withdrawn:
		case <-done:
		}
		_ = broker.NetConn().Close()
	}()

	request.Profile = profile
	body, err := json.Marshal(request)
	if err != nil || len(body) > agentbroker.MaxRequest {
		return refusal(agentbroker.Invalid,
			fail.New(fmt.Sprintf("the request is longer than %d bytes", agentbroker.MaxRequest),
				"put long data in a file in the project"))
	}
	if _, err = broker.Write(body); err != nil {
		return refusal(agentbroker.Unavailable,
			fail.Hint(fmt.Errorf("the broker turned the request away: %w", err), tryAgain))
	}
	var response agentbroker.Response
	err = json.NewDecoder(broker).Decode(&response)
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" { // TLS 1.3 says so only now
		return refusal(agentbroker.Unavailable,
			fail.Hint(fmt.Errorf("the broker refused this sandbox's certificate: %w", err), "launch the sandbox again"))
	} else if err != nil {
		return refusal(agentbroker.Unknown,
			fail.Hint(fmt.Errorf("the broker did not answer, so the outcome is unknown: %w", err),
				"on the host, see: lazaret-launch log"))
	}
	return response
}

const tryAgain = "send fewer requests at once, and try again in a moment"

// connect tries again if it has met a new broker with the last one's certificates. Nothing has been sent by then.
func connect() (broker *tls.Conn, profile string, err error) {
	const attempts, pause = 10, 200 * time.Millisecond
	for attempt := 1; ; attempt++ {
		broker, profile, err = connectOnce()
		if _, stale := errors.AsType[*tls.CertificateVerificationError](err); !stale || attempt == attempts {
			return broker, profile, err
		}
		time.Sleep(pause)
	}
}

func connectOnce() (broker *tls.Conn, profile string, err error) {
	var files [3][]byte
	for i, name := range [...]string{brokerkeeper.AuthorityFile, brokerkeeper.CertificateFile, brokerkeeper.KeyFile} {
		if files[i], err = os.ReadFile(filepath.Join(plan.CertsDir, name)); err != nil {
			return nil, "", explainMissing(err)
		}
	}
	config, profile, err := pki.ClientConfig(files[0], files[1], files[2])
	if err != nil {
		return nil, "", err
	}
	socket, err := wire.Dial(plan.SocketPath)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, "", fail.New("this sandbox's broker has ended, so nothing can run on the host",
			"launch the sandbox again")
	} else if err != nil {
		return nil, "", fail.Hint(err, tryAgain)
	}
	broker = tls.Client(socket, config)
	if err := broker.Handshake(); err != nil { //nolint:noctx // the broker closes a connection that takes too long
		_ = socket.Close()
		return nil, "", fail.Hint(fmt.Errorf("the broker turned the connection away: %w", err), tryAgain)
	}
	return broker, profile, nil
}

func explainMissing(err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := os.Stat(plan.ClientPath); err != nil {
		return fail.New("this is not a Lazaret sandbox", "start one with: lazaret-launch shell")
	}
	return fail.New("escalation is off for this sandbox",
		"on the host, set escalation.enabled = true and launch it again")
}
