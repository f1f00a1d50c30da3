package console

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/keeperinit"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/transcript"
)

func TestSigns(t *testing.T) {
	var s signs
	start := time.Now()
	for i, step := range []struct {
		at             time.Duration
		alerts, height int // of output at that time, if height is not 0
		want           string
	}{
		{0, 0, 1, manifest.Working},
		{quietAfter, 0, 0, manifest.Idle},
		{time.Minute, 1, 2, manifest.Waiting},
		{time.Minute + time.Second, 1, 9, manifest.Waiting}, // it draws its question
		{2 * time.Minute, 1, 9, manifest.Waiting},           // and animates it
		{time.Hour, 0, 0, manifest.Waiting},
		{time.Hour, 1, 10, manifest.Working}, // it has gone on by itself
	} {
		if step.height > 0 {
			s.saw(start.Add(step.at), step.alerts, step.height)
		}
		if got := s.activity(start.Add(step.at), false); got != step.want {
			t.Errorf("step %d: got %s, want %s", i, got, step.want)
		}
	}
}

func TestABellOrARequestWaitsUntilItIsAnswered(t *testing.T) {
	r := newRig(t)
	inner, _ := r.start(t, &size)
	activities := make(chan string)
	go r.WatchActivity(t.Context(), nil, func(activity string) { activities <- activity })
	expect := func(want string) {
		t.Helper()
		if got := <-activities; got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	_, _ = inner[0].WriteString("\x1b[?2004h\x1b]9;Your turn\a")
	expect(manifest.Waiting)
	go func() {
		for _, unread := range []bool{true, false} {
			r.init.Next(func(order keeperinit.Order) bool { return order.Probe })
			_ = r.init.Send(keeperinit.Report{Signs: &keeperinit.Signs{Unread: unread}})
		}
	}()
	if err := r.Type([]byte("a\nb")); err != nil {
		t.Fatal(err)
	}
	readUntil(t, inner[0], "\x1b[200~a\nb\x1b[201~\r")
	expect(manifest.Working)
	r.SetAsking(true)
	expect(manifest.Waiting)
	r.SetAsking(false)
	expect(manifest.Working)
}

func TestTheLogStartsAtTheFirstDetachWithWhatWasShown(t *testing.T) {
	r, path := newRig(t), filepath.Join(t.TempDir(), "log")
	r.KeepOutput(&Log{Path: path})
	inner, outer := r.start(t, &size)
	_, _ = inner[0].WriteString("seen\r\n")
	readUntil(t, outer[0], "seen")
	if _, err := os.Stat(path); err == nil {
		t.Error("a sandbox in the foreground has a log")
	}
	r.launcher.Ask(clientkeeper.Request{Detach: true})
	r.launcher.Next()
	_, _ = inner[0].WriteString("unseen")
	r.Flush()
	if err := r.CloseLog(); err != nil {
		t.Fatal(err)
	}
	var text strings.Builder
	if err := (&transcript.Reader{Path: path, Out: &text, Tail: -1}).Print(); err != nil || text.String() != "seen\nunseen\n" {
		t.Errorf("got %q, %v", text.String(), err)
	}
}
