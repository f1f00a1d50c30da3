package main

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lazaret/internal/pki"
	"lazaret/internal/proto/agentbroker"
	"lazaret/internal/proto/brokerapprover"
	"lazaret/internal/proto/brokerkeeper"
	"lazaret/internal/proto/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a broker without its confinement. The test plays keeper, approver and client, over the real channels.
type rig struct {
	t        *testing.T
	socket   string
	keeper   *brokerkeeper.Broker
	client   *tls.Config
	refused  chan brokerkeeper.Refused
	attached chan struct{}
	obeyed   chan error
}

func newRig(t *testing.T, uid int) *rig {
	r := &rig{
		t: t, socket: filepath.Join(t.TempDir(), "socket"),
		refused: make(chan brokerkeeper.Refused, 1), attached: make(chan struct{}), obeyed: make(chan error, 1),
	}
	ours, theirs, err := wire.Pair()
	must(t, err)
	r.keeper, err = wire.FromFile[brokerkeeper.ToKeeper, brokerkeeper.FromKeeper](ours, brokerkeeper.MaxFrame)
	must(t, err)
	t.Cleanup(func() { r.keeper.Close() })
	channel, err := wire.FromFile[brokerkeeper.FromKeeper, brokerkeeper.ToKeeper](theirs, brokerkeeper.MaxFrame)
	must(t, err)
	listener, err := wire.Listen(r.socket)
	must(t, err)
	authority, err := pki.New("shell", "box")
	must(t, err)

	s := &server{profile: "shell", uid: uint32(uid), keeper: newKeeper(channel)}
	must(t, s.keeper.supply(authority, time.Hour))
	go s.serve(listener, authority.ServerConfig())
	go func() { r.obeyed <- s.keeper.obey() }()

	first, err := r.keeper.Recv()
	must(t, err)
	r.client, _, err = pki.ClientConfig(first.Credentials.Authority, first.Credentials.Certificate, first.Credentials.Key)
	must(t, err)
	go r.playKeeper()
	return r
}

func (r *rig) playKeeper() {
	for message, err := r.keeper.Recv(); err == nil; message, err = r.keeper.Recv() {
		if message.Attached {
			r.attached <- struct{}{}
		}
		if message.Refused != nil {
			r.refused <- *message.Refused
			_ = r.keeper.Send(brokerkeeper.FromKeeper{Recorded: true})
		}
	}
}

func (r *rig) introduceApprover() *brokerapprover.Requests {
	ours, theirs, err := wire.Pair()
	must(r.t, err)
	defer theirs.Close()
	must(r.t, r.keeper.Send(brokerkeeper.FromKeeper{Approver: true}, theirs))
	<-r.attached
	approver, err := wire.FromFile[brokerapprover.ToApprover, brokerapprover.FromApprover](ours, brokerapprover.MaxToApprover)
	must(r.t, err)
	r.t.Cleanup(func() { approver.Close() })
	return approver
}

func (r *rig) send(request string) net.Conn {
	socket, err := wire.Dial(r.socket)
	must(r.t, err)
	client := tls.Client(socket, r.client)
	r.t.Cleanup(func() { client.Close() })
	_, _ = io.WriteString(client, request) // a refused client learns of it when it reads
	return client
}

func (r *rig) expect(client net.Conn, want agentbroker.Status) agentbroker.Response {
	r.t.Helper()
	var response agentbroker.Response
	must(r.t, json.NewDecoder(client).Decode(&response))
	if response.Status != want {
		r.t.Fatalf("got %+v, want the status %s", response, want)
	}
	return response
}

func (r *rig) expectRecord(reason string) {
	r.t.Helper()
	if got := <-r.refused; !strings.Contains(got.Reason, reason) {
		r.t.Errorf("recorded %+v, want %q", got, reason)
	}
}

func next(t *testing.T, approver *brokerapprover.Requests) brokerapprover.ToApprover {
	t.Helper()
	message, err := approver.Recv()
	must(t, err)
	return message
}

func TestEachResultReachesItsOwnClient(t *testing.T) {
	r := newRig(t, os.Getuid())
	approver := r.introduceApprover()
	first := r.send(goodRequest + "\n")
	one := next(t, approver).Request
	second := r.send(strings.Replace(goodRequest, "echo", "printf", 1))
	two := next(t, approver).Request
	if string(one.Command) != "echo 'a b'" || two.Seq != one.Seq+1 {
		t.Fatalf("forwarded %+v and %+v", one, two)
	}
	output := append(make([]byte, largeOutput), 0xff)
	must(t, approver.Send(brokerapprover.FromApprover{Result: &brokerapprover.Result{Seq: two.Seq, Status: agentbroker.Denied}}))
	must(t, approver.Send(brokerapprover.FromApprover{Result: &brokerapprover.Result{
		Seq: one.Seq, Status: agentbroker.Completed, ExitCode: new(3), Stdout: output,
	}}))
	if r.expect(second, agentbroker.Denied).Approved {
		t.Error("a denial counts as approved")
	}
	response := r.expect(first, agentbroker.Completed)
	if stdout, _ := response.Output(); !response.Approved || *response.ExitCode != 3 || string(stdout) != string(output) {
		t.Errorf("exit code %d, with %d bytes", *response.ExitCode, len(stdout))
	}
}

func TestRefusalsAreRecordedAndNeverForwarded(t *testing.T) {
	r := newRig(t, os.Getuid())
	r.expect(r.send(goodRequest), agentbroker.Unavailable)
	r.expectRecord("no approver")

	approver := r.introduceApprover()
	for request, reason := range map[string]string{
		strings.Replace(goodRequest, "shell", "other", 1): "this sandbox's profile",
		strings.Replace(goodRequest, "b'", "b", 1):        "no partner",
		"nonsense": "not JSON",
	} {
		r.expect(r.send(request), agentbroker.Invalid)
		r.expectRecord(reason)
	}
	for i := range agentbroker.MaxPending {
		r.send(goodRequest)
		if got := next(t, approver).Request.Seq; got != uint64(i+1) {
			t.Fatalf("request %d has the number %d", i+1, got)
		}
	}
	r.expect(r.send(goodRequest), agentbroker.Busy)
	r.expectRecord("open already")
}

func TestOnlyThisSandboxGetsIn(t *testing.T) {
	stranger := newRig(t, os.Getuid()+1)
	stranger.send(goodRequest)
	stranger.expectRecord("it belongs to user")

	r := newRig(t, os.Getuid())
	r.client.Certificates = stranger.client.Certificates
	r.send(goodRequest)
	r.expectRecord("not authenticated")
}

func TestAClientThatLeavesWithdrawsItsRequest(t *testing.T) {
	r := newRig(t, os.Getuid())
	approver := r.introduceApprover()
	client := r.send(goodRequest)
	request := next(t, approver).Request
	must(t, client.Close())
	if got := next(t, approver); got.Cancel != request.Seq {
		t.Errorf("got %+v", got)
	}
}

func TestALostApproverSaysWhetherTheCommandMayHaveRun(t *testing.T) {
	r := newRig(t, os.Getuid())
	approver := r.introduceApprover()
	started := r.send(goodRequest)
	must(t, approver.Send(brokerapprover.FromApprover{Started: next(t, approver).Request.Seq}))
	waiting := r.send(goodRequest)
	next(t, approver)

	successor := r.introduceApprover()
	if !r.expect(started, agentbroker.Unknown).Approved || r.expect(waiting, agentbroker.Unavailable).Approved {
		t.Error("the wrong one counts as approved")
	}
	r.send(strings.Replace(goodRequest, "echo", "fresh", 1))
	if got := string(next(t, successor).Request.Command); !strings.HasPrefix(got, "fresh") {
		t.Errorf("%q was asked for again", got)
	}
}

func TestTheBrokerEndsWithItsKeeper(t *testing.T) {
	r := newRig(t, os.Getuid())
	must(t, r.keeper.Close())
	must(t, <-r.obeyed)

	r = newRig(t, os.Getuid())
	must(t, r.keeper.Send(brokerkeeper.FromKeeper{Setup: &brokerkeeper.Setup{}}))
	if <-r.obeyed == nil {
		t.Error("it took a second set-up")
	}
}
