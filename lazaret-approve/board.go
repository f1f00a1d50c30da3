package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/internal/state/outcome/verdicts"
	"lazaret/internal/version"
	"lazaret/lazaret-approve/internal/prompt"
)

// board is the table of sandboxes. It learns all that it shows from the keepers' records, and none of it from a
// sandbox's output.
type board struct {
	dirs     dirs.Dirs
	show     func([]prompt.Sandbox)
	announce func(notice)

	mu   sync.Mutex
	live map[string]*liveSandbox // by id
	// background sandboxes that ended lately, newest first, and tasks that go on
	ended   []outcome.Record
	pending map[outcome.Folder]manifest.Manifest // tasks whose end is still to be announced
}

type liveSandbox struct {
	manifest.Manifest
	asking    int  // its prompts on the desk
	announced bool // the user has been told that it waits
}

func (s *liveSandbox) waits() bool { return s.asking > 0 || s.Activity == manifest.Waiting }

func newBoard(d dirs.Dirs, show func([]prompt.Sandbox), announce func(notice)) *board {
	return &board{
		dirs: d, show: show, announce: announce,
		live: map[string]*liveSandbox{}, pending: map[outcome.Folder]manifest.Manifest{},
	}
}

// change is the only way in: whatever edit does is announced and shown.
func (b *board) change(edit func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit()
	for _, s := range b.live {
		if s.waits() && !s.announced {
			b.announce(waitingNotice(s.Manifest, s.asking > 0))
		}
		s.announced = s.waits()
	}
	b.show(b.rows(time.Now()))
}

// add lists a sandbox whose keeper is alive. If it waits already, that is no news.
func (b *board) add(m manifest.Manifest) {
	b.change(func() {
		if now, err := manifest.Read(b.dirs.Run, m.ID); err == nil {
			m = now
		}
		b.live[m.ID] = &liveSandbox{Manifest: m, announced: m.Activity == manifest.Waiting}
	})
}

// update takes the newest manifests.
func (b *board) update(listed []manifest.Manifest) {
	b.change(func() {
		for _, m := range listed {
			if s := b.live[m.ID]; s != nil {
				s.Manifest = m
			}
		}
	})
}

func (b *board) setAsking(id string, count int) {
	b.change(func() {
		if s := b.live[id]; s != nil {
			s.asking = count
		}
	})
}

// remove is for a sandbox whose manifest or keeper has gone. The second call does nothing.
func (b *board) remove(id string) {
	b.change(func() {
		s := b.live[id]
		if s == nil {
			return
		}
		delete(b.live, id)
		record, err := outcome.Read(b.dirs.State, s.Project, s.Name)
		if err != nil || record.ID != id {
			record = outcome.Record{}
		}
		if record.Job.IsActive() { // its end comes with its verdict
			b.pending[record.Folder(b.dirs.State)] = s.Manifest
		} else if !s.IsTrial {
			b.announce(endNotice(s.Manifest, record, nil))
		}
		if record.HasEnded() && record.Background || record.Job.IsActive() {
			b.ended = slices.DeleteFunc(b.ended, func(r outcome.Record) bool {
				return r.Name == s.Name && r.Project == s.Project
			})
			b.ended = slices.Insert(b.ended, 0, record)
		}
	})
}

// run keeps the ages current, and drops what the user has discarded, until ctx ends.
func (b *board) run(ctx context.Context) {
	for {
		b.change(b.readEnded)
		for due := time.Now().Add(boardInterval); time.Now().Before(due) && !b.announceEnds(); {
			select {
			case <-ctx.Done():
				return
			case <-time.After(taskInterval):
			}
		}
	}
}

// announceEnds reports whether any task has come to its end.
func (b *board) announceEnds() (found bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for folder, m := range b.pending {
		if record, _ := folder.Read(); !record.Job.IsActive() {
			b.announce(endNotice(m, record, verdicts.On(folder, record)))
			delete(b.pending, folder)
			found = true
		}
	}
	return found
}

func (b *board) readEnded() {
	records, _ := outcome.List(b.dirs.State) // ps -a reports a damaged one
	b.ended = slices.DeleteFunc(records, func(r outcome.Record) bool {
		return !r.Job.IsActive() && (!r.HasEnded() || !r.Background || time.Since(r.Ended) > endedShownFor)
	})
	slices.SortFunc(b.ended, func(x, y outcome.Record) int { return y.Ended.Compare(x.Ended) })
}

// rows puts those that wait first, and those that have ended last.
func (b *board) rows(now time.Time) []prompt.Sandbox {
	var waiting, others []prompt.Sandbox
	byAge := func(x, y *liveSandbox) int { return cmp.Or(x.Started.Compare(y.Started), cmp.Compare(x.ID, y.ID)) }
	live := slices.SortedFunc(maps.Values(b.live), byAge)
	for _, s := range live {
		if s.IsTrial {
			continue // its task has a row
		}
		if row := b.liveRow(s, now); row.NeedsUser {
			waiting = append(waiting, row)
		} else {
			others = append(others, row)
		}
	}
	for _, r := range b.ended {
		relaunched := slices.ContainsFunc(live, func(s *liveSandbox) bool {
			return s.Name == r.Name && s.Project == r.Project
		})
		if !relaunched {
			others = append(others, b.endedRow(r, now))
		}
	}
	return append(waiting, others...)
}

func (b *board) liveRow(s *liveSandbox, now time.Time) prompt.Sandbox {
	row := prompt.Sandbox{
		Name: s.Name, Status: s.State, Memory: "-", Age: age(now.Sub(s.Started)), Project: b.short(s.Project),
	}
	if s.Memory > 0 {
		row.Memory = plan.RoundSize(s.Memory)
	}
	switch {
	case s.Version != version.Version:
		row.Note = "of version " + s.Version
	case s.State == manifest.Suspended:
		row.NeedsUser = true
	case s.State != manifest.Running:
	case s.asking > 0:
		row.Status, row.Note, row.NeedsUser = manifest.Waiting, "for your answer", true
	case s.waits():
		row.Status, row.Note, row.NeedsUser = manifest.Waiting, "in its terminal", true
	case len(s.Degraded) > 0:
		row.Status, row.Note = "degraded", strings.Join(s.Degraded, ", ")+" down"
	default:
		row.Status = s.Activity
	}
	return row
}

func (b *board) endedRow(r outcome.Record, now time.Time) prompt.Sandbox {
	row := prompt.Sandbox{
		Name: r.Name, Status: "finished", Memory: "-", Age: age(now.Sub(r.Started)), Project: b.short(r.Project),
		Note: r.Cause, Ended: true,
	}
	switch verdict := verdicts.On(r.Folder(b.dirs.State), r); {
	case r.Job.IsActive() && r.Job.Phase == outcome.Limited:
		row.Status, row.Note, row.Ended = "queued", "usage limit until "+r.Job.Until.Local().Format("Mon 15:04"), false
	case r.Job.IsActive():
		row.Status, row.Note, row.Ended = string(r.Job.Phase), "", false
	case r.Status != 0:
		row.Status = fmt.Sprint("failed ", r.Status)
	case verdict != nil:
		row.Note = "tests " + verdict.Word()
	}
	return row
}

func (b *board) short(path string) string {
	if rest, ok := strings.CutPrefix(path, b.dirs.Home+"/"); ok && b.dirs.Home != "" {
		return "~/" + rest
	}
	return path
}

func age(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return "<1m"
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/day)
}
