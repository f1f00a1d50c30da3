package outcome

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"lazaret/internal/state/record"
	"lazaret/policy/ending"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start plays a keeper up to the start of its command.
func start(t *testing.T, state string, login Login) (*Held, Record) {
	r := Record{ID: "a-1", Name: "a", Project: "/p", ProjectKey: "p-1", Started: time.Now(), Login: login}
	held, err := r.Folder(state).Hold(t.Context())
	must(t, err)
	must(t, held.Write(r))
	return held, r
}

func TestARecordEndsWhenItsKeeperSaysSo(t *testing.T) {
	state := t.TempDir()
	held, r := start(t, state, Login{})
	if running, err := Read(state, "/p", "a"); err != nil || running.HasEnded() {
		t.Fatalf("while it runs: %+v, %v", running, err)
	}
	if held.WhileEnded(func() error { return nil }) == nil {
		t.Error("the record of a running sandbox was removed")
	}
	awaited := make(chan Record)
	go func() {
		ended, _ := held.Await()
		awaited <- ended
	}()
	r.End(time.Now(), 3, ending.Stopped())
	must(t, held.Write(r))
	held.Release()
	if ended := <-awaited; ended.Status != 3 || ended.Cause != "stopped" {
		t.Errorf("got %+v", ended)
	}
	if next, _ := start(t, state, Login{}); next.Previous.Status != 3 {
		t.Errorf("the next launch found %+v", next.Previous)
	} else {
		next.Release()
	}
	must(t, held.WhileEnded(func() error { return os.RemoveAll(held.Dir()) }))
	if _, err := Read(state, "/p", "a"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after its removal: %v", err)
	}
}

func TestTheEndOfADeadKeeperIsWorkedOutOnce(t *testing.T) {
	for want, change := range map[string]func(*Login){
		"its keeper was killed": func(*Login) {},
		"logout":                func(l *Login) { must(t, os.Remove(l.Witness)) },
		"went down":             func(l *Login) { l.Boot = "an earlier one" },
	} {
		state, witness := t.TempDir(), filepath.Join(t.TempDir(), "names.lock")
		must(t, os.WriteFile(witness, nil, 0o600))
		login := ThisLogin(witness)
		change(&login)
		held, _ := start(t, state, login)
		held.Release()
		for range 2 {
			all, err := List(state)
			if err != nil || len(all) != 1 || all[0].Status != 137 || !strings.Contains(all[0].Cause, want) {
				t.Errorf("got %+v and %v, want %q", all, err, want)
			}
			_ = os.Remove(witness) // a later logout changes nothing
		}
	}
}

func TestAnEndFitsInThePlaceOfItsStart(t *testing.T) {
	held, r := start(t, t.TempDir(), Login{})
	defer held.Release()
	r.End(time.Now(), 1, ending.Cause{Text: "the disk is full"})
	must(t, overwrite(filepath.Join(held.dir, recordFile), r))
	if got, err := held.Read(); err != nil || got.Cause != "the disk is full" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestOneBadRecordHidesNoOther(t *testing.T) {
	state := t.TempDir()
	held, _ := start(t, state, Login{})
	defer held.Release()
	for name, content := range map[string]string{"newer": `{"format": 99}`, "damaged": "{", "empty": ""} {
		dir := Of(state, "p-1", name).dir
		must(t, os.Mkdir(dir, 0o700))
		must(t, os.WriteFile(filepath.Join(dir, recordFile), []byte(content), 0o600))
	}
	all, err := List(state)
	if len(all) != 1 || !errors.Is(err, record.ErrNewer) || strings.Count(err.Error(), "is damaged") != 2 {
		t.Errorf("got %+v, %v", all, err)
	}
	if _, err := Of(state, "p-1", "newer").Hold(t.Context()); !errors.Is(err, record.ErrNewer) {
		t.Errorf("a newer record was taken over: %v", err)
	}
}

func TestLaunchesAtOneMomentGetDifferentNames(t *testing.T) {
	state, names := t.TempDir(), strings.Fields("a b c d e f")
	got := make([]string, len(names))
	var group sync.WaitGroup
	for i, project := range names {
		group.Go(func() { got[i], _ = Reserve(state, project, slices.Values(names)) })
	}
	group.Wait()
	if slices.Sort(got); !slices.Equal(got, names) {
		t.Errorf("got %q", got)
	}
}

func TestAFolderIsHeldWhileAnotherHolderRemovesIt(t *testing.T) {
	folder := Of(t.TempDir(), "p-1", "a")
	var holders sync.WaitGroup
	for range 4 {
		holders.Go(func() {
			for range 500 {
				held, err := folder.Hold(t.Context())
				if err != nil {
					t.Error(err)
					return
				}
				held.Release()
			}
		})
	}
	holders.Wait()
}

func TestAFolderThatIsNotPrivateIsNotHeld(t *testing.T) {
	open := Of(t.TempDir(), "p-1", "open")
	must(t, open.Make())
	must(t, os.Chmod(open.Dir(), 0o755))
	if _, err := open.Hold(t.Context()); err == nil || !strings.Contains(err.Error(), "open to other users") {
		t.Fatalf("an open folder: %v", err)
	}
	must(t, os.Remove(open.Dir()))
	must(t, os.Symlink("nowhere", open.Dir()))
	if _, err := open.Hold(t.Context()); err == nil || !strings.Contains(err.Error(), "not a directory of your own") {
		t.Errorf("a symlink: %v", err)
	}
}
