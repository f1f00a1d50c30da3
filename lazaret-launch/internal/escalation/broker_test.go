package escalation

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/proto/brokerkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/event"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The test holds the broker's end of the channel, and sleep stands in for its process.
func TestAHostileBrokerCannotFillTheLogOrOutliveItsFault(t *testing.T) {
	var standIn *brokerkeeper.Keeper
	var records []event.Event
	var process *exec.Cmd
	socket := filepath.Join(t.TempDir(), "socket")
	listener, err := listen(socket)
	must(t, err)
	b, err := start(Config{
		Binary: "sleep",
		Start: func(cmd *exec.Cmd) error {
			fd, err := unix.FcntlInt(cmd.ExtraFiles[0].Fd(), unix.F_DUPFD_CLOEXEC, 0)
			must(t, err)
			standIn, err = wire.FromFile[brokerkeeper.FromKeeper, brokerkeeper.ToKeeper](os.NewFile(uintptr(fd), "channel"), brokerkeeper.MaxFrame)
			must(t, err)
			process, cmd.Args = cmd, append(cmd.Args, "600")
			return cmd.Start()
		},
		Share:  func(string, []byte) error { return nil },
		Record: func(e event.Event) { records = append(records, e) },
	}, listener)
	must(t, err)
	must(t, listener.Close())
	defer b.Stop()
	must(t, standIn.SetDeadline(time.Now().Add(time.Minute)))
	must(t, standIn.Send(brokerkeeper.ToKeeper{Credentials: &brokerkeeper.Credentials{}}))
	must(t, b.Ready(t.Context()))

	const sent = 2 * refusalBurst
	for range sent {
		must(t, standIn.Send(brokerkeeper.ToKeeper{Refused: &brokerkeeper.Refused{Command: strings.Repeat("x", 20_000), Reason: "flood"}}))
		_, err := standIn.Recv()
		must(t, err)
	}
	_, err = standIn.Write([]byte{0xff, 0xff, 0xff, 0xff})
	must(t, err)
	select {
	case <-b.ended:
		err = b.err
	case <-time.After(time.Minute):
		t.Fatal("the broker was not ended")
	}
	if !strings.Contains(err.Error(), "too large") || process.ProcessState == nil {
		t.Errorf("%v, %v", err, process.ProcessState)
	}
	counted := 0
	for _, e := range records {
		if counted += max(1, e.Count); len(e.Subject) > 600 {
			t.Fatalf("a record of %d bytes", len(e.Subject))
		}
	}
	if counted != sent || len(records) > refusalBurst+30 {
		t.Errorf("%d records stand for %d refusals", len(records), counted)
	}
	if conn, err := wire.Dial(socket); err == nil {
		t.Error("its socket still takes connections", conn.Close())
	}
	if channel, err := b.Introduce(); channel != nil || err != nil {
		t.Errorf("an approver got %v, %v", channel, err)
	}
}
