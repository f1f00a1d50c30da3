package shelf

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lazaret/internal/state/dirs"
	"lazaret/internal/state/outcome"
	"lazaret/internal/state/record"
	"lazaret/lazaret-launch/internal/stored"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

type rig struct {
	*testing.T
	Shelf
	project stored.Project
	ways    []Way
	told    []string
	refusal error // of git, to let go of the refs
}

func newRig(t *testing.T) *rig {
	top := t.TempDir()
	r := &rig{T: t, Shelf: Shelf{StateDir: top + "/state"}}
	r.Tell = func(line string) { r.told = append(r.told, line) }
	r.MoveRefs = func(_ context.Context, _ Discarded, way Way) error {
		if r.ways = append(r.ways, way); way == Aside {
			return r.refusal
		}
		return nil
	}
	_, err := identity.Of(top+"/data", top)
	r.must(err)
	r.project = stored.At(r.StateDir, top+"/data", top)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) make(name string) {
	for _, p := range (Discarded{Name: name, DataRoot: r.project.DataRoot, ProjectKey: r.project.Key}).places(r.StateDir) {
		r.must(errors.Join(os.MkdirAll(p.live, 0o700), os.WriteFile(p.live+"/file", nil, 0o600)))
	}
}

func (r *rig) discard(names ...string) {
	for _, name := range names {
		r.make(name)
		r.must(r.Discard(r.Context(), r.project, Discarded{Name: name}, false))
	}
}

func (r *rig) has(live, discarded string) {
	r.Helper()
	all, err := Of(r.project)
	var labels []string
	for _, d := range all {
		labels = append(labels, d.Label)
	}
	files := stored.Entries(dataShelf(r.project.DataRoot))
	if got := strings.Join(r.project.Names(), " "); got != live || strings.Join(labels, " ") != discarded ||
		len(files) != len(all) || err != nil {
		r.Fatalf("live: %q; discarded: %q, with the files %q; %v", got, labels, files, err)
	}
}

func TestASandboxIsKeptForSevenDays(t *testing.T) {
	r := newRig(t)
	r.discard("a", "b", "a")
	sixDays, eightDays := time.Now().Add(6*24*time.Hour), time.Now().Add(8*24*time.Hour)
	r.must(r.Settle(t.Context(), sixDays))
	r.has("", "a.1 b a")
	if stored.Unsettled(r.StateDir, sixDays) || !stored.Unsettled(r.StateDir, eightDays) {
		t.Error("the launcher would settle at the wrong time")
	}
	orphan := filepath.Join(dataShelf(r.project.DataRoot), newID(time.Now()))
	r.must(errors.Join(os.Mkdir(orphan, 0o700), r.Sweep(t.Context(), r.project.DataRoot, sixDays)))
	_, err := os.Stat(orphan)
	r.must(errors.Join(err, r.Settle(t.Context(), eightDays), r.Sweep(t.Context(), r.project.DataRoot, eightDays)))
	r.has("", "")
	if got := fmt.Sprint(r.ways, stored.Entries(dirs.Shelf(r.StateDir))); got != "[aside aside aside away away away] []" {
		t.Errorf("got %s", got)
	}
}

func TestTheReserveTakesTheOldestAndSaysSo(t *testing.T) {
	r := newRig(t)
	r.discard("a", "b")
	keeper := Shelf{StateDir: r.StateDir, Tell: r.Tell}
	r.must(keeper.MakeRoom(t.Context(), r.StateDir, 1))
	r.must(keeper.MakeRoom(t.Context(), "/proc", 1<<60))
	r.has("", "a b")
	r.must(keeper.MakeRoom(t.Context(), r.StateDir, 1<<60))
	r.has("", "")
	if len(r.told) != 2 || !strings.HasPrefix(r.told[0], "deleting a,") || !stored.Unsettled(r.StateDir, time.Now()) {
		t.Fatalf("it said %q", r.told)
	}
	r.must(r.Settle(t.Context(), time.Now()))
	if got := fmt.Sprint(r.ways[2:], stored.Entries(dirs.Shelf(r.StateDir))); got != "[away away] []" {
		t.Errorf("the next verb left %s", got)
	}
}

func TestADiscardIsWholeOrNotAtAll(t *testing.T) {
	r := newRig(t)
	r.make("a")
	held, err := outcome.Of(r.StateDir, r.project.Key, "a").Hold(t.Context())
	r.must(err)
	if r.Discard(t.Context(), r.project, Discarded{Name: "a"}, true) == nil {
		t.Error("a running sandbox was discarded")
	}
	held.Release()
	r.refusal = errors.New("a ref is locked")
	if err := r.Discard(t.Context(), r.project, Discarded{Name: "a"}, true); !errors.Is(err, r.refusal) {
		t.Errorf("got %v", err)
	}
	r.has("a", "")

	r.refusal = nil
	for done := range 4 { // a kill after each rename
		d := Discarded{Format: format, ID: newID(time.Now()), Name: "a", ProjectKey: r.project.Key}
		d.DataRoot = r.project.DataRoot
		lock, err := r.enter(d)
		r.must(err)
		for _, p := range d.places(r.StateDir)[:done] {
			r.must(rename(p.live, p.aside))
		}
		lock.Release()
		r.must(r.Settle(t.Context(), time.Now()))
		r.has("", "a")
		r.must(r.Restore(t.Context(), r.project, d))
		for _, p := range d.places(r.StateDir) {
			_, err := os.Stat(p.live + "/file")
			r.must(err)
		}
	}
}

func TestALostRecordIsNotNoWork(t *testing.T) {
	r := newRig(t)
	dir := identity.WorkDir(r.project.DataRoot, r.project.Key, "a")
	r.must(os.MkdirAll(dir+"/branch/git", 0o700))
	if _, err := r.project.Work("a"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a launch that made nothing: %v", err)
	}
	r.must(os.Mkdir(dir+"/branch/git/objects", 0o700))
	if _, err := r.project.Work("a"); !errors.Is(err, record.ErrDamaged) || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("work without its record: %v", err)
	}
}
