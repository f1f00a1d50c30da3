package guard

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"lazaret/internal/filelock"
	"lazaret/internal/state/record"
	"lazaret/lazaret-launch/internal/workspace/guard/ledger"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
)

// Scan makes the user's directories safe to use again, and removes the mount points. The sandbox must be dead.
// It does nothing for a sandbox that Protect never recorded, or that has had its scan.
//
// What it cannot finish it reports, and leaves to Resume. After an error, the record is as it was.
func (g *Guard) Scan() (Report, error) {
	defer g.release()
	r, err := ledger.Read(g.StateDir, g.ID)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && r.Attempts > 0:
		return Report{}, nil
	case errors.Is(err, record.ErrDamaged):
		line := "WARNING: the record of sandbox " + g.ID + " is damaged, so its project was NOT checked for new " +
			"hooks and repositories"
		return Report{Lines: []string{line}}, os.Remove(ledger.File(g.StateDir, g.ID))
	case err != nil:
		return Report{}, err
	}
	return g.scanTrees(r, scanTime)
}

func (g *Guard) release() {
	for _, dir := range g.held {
		dir.Release()
	}
	g.held = nil
}

func (g *Guard) scanTrees(r ledger.Record, limit time.Duration) (Report, error) {
	var report Report
	var remaining []ledger.Tree
	deadline := time.Now().Add(limit)
	if g.held == nil {
		g.held = map[string]hostiledir.Dir{}
	}
	for _, t := range r.Trees {
		if isDone := g.scanTree(&t, r.Since, deadline, &report); !isDone {
			if _, isOpen := g.held[t.Top]; isOpen {
				t.Placeholders = nil // they go below, and what has their names at the next attempt is the user's
			}
			remaining = append(remaining, t)
		}
	}
	lock, err := ledger.Lock(g.StateDir)
	if err != nil {
		return report, err
	}
	defer lock.Release()
	others, err := ledger.Others(g.StateDir, g.ID)
	if err != nil {
		return report, err
	}
	for _, t := range r.Trees {
		if dir, isOpen := g.held[t.Top]; isOpen {
			removeMountPoints(&t, dir, others)
		}
	}
	if len(remaining) == 0 {
		return report, os.Remove(ledger.File(g.StateDir, g.ID))
	}
	r.Trees = remaining
	r.Attempts++
	return report, r.Write(g.StateDir, g.ID)
}

// scanTree reports whether nothing is left to do for a tree.
func (g *Guard) scanTree(t *ledger.Tree, since, deadline time.Time, report *Report) bool {
	dir, isHeld := g.held[t.Top]
	var top string
	var err error
	if isHeld {
		top, err = dir.Location()
	} else if top = t.Find(); top != "" {
		if dir, err = hostiledir.Open(top); err == nil {
			g.held[t.Top] = dir
		}
	}
	switch {
	case err != nil:
		report.addUnfinished(t.Top, []finding{{".", cause(err)}})
		return false
	case top == "" && isHeld:
		report.Lines = append(report.Lines, "warning: "+t.Top+" was deleted, or moved to another disk, while the "+
			"sandbox ran; no copy of it has been checked for new hooks and repositories")
		return true
	case top == "":
		if !t.IsLost {
			report.Lines = append(report.Lines, "WARNING: "+t.Top+" is gone, so it was NOT checked for new hooks and "+
				"repositories; if you moved it, run `lazaret-launch ps` there before you run git")
		}
		t.IsLost = true
		return time.Since(since) > ledger.KeepLost
	}
	t.Moved, t.IsLost = top, false
	s := &scan{Guard: g, Tree: t, dir: dir, top: top, since: since, deadline: deadline}
	s.run()
	s.describe(report)
	return len(s.unchecked) == 0
}

// Resume tries every scan again that could not finish, and returns the lines of their reports.
func Resume(stateDir string, newGuard func(id, top string) *Guard) ([]string, error) {
	records, err := ledger.Others(stateDir, "")
	var lines []string
	for id, r := range records {
		if r.Attempts == 0 || len(r.Trees) == 0 {
			continue
		}
		report, failure := newGuard(id, cmp.Or(r.Trees[0].Moved, r.Trees[0].Top)).resume()
		lines = append(lines, report.Lines...)
		err = errors.Join(err, failure)
	}
	return lines, err
}

func (g *Guard) resume() (Report, error) {
	defer g.release()
	turn, err := filelock.Try(filepath.Join(ledger.Dir(g.StateDir), ".resume"), filelock.Exclusive)
	if errors.Is(err, filelock.ErrHeld) {
		return Report{}, nil
	} else if err != nil {
		return Report{}, err
	}
	defer turn.Release()
	r, err := ledger.Read(g.StateDir, g.ID)
	if errors.Is(err, fs.ErrNotExist) {
		return Report{}, nil
	} else if err != nil {
		return Report{}, err
	}
	report, err := g.scanTrees(r, scanTime<<min(r.Attempts, maxDoublings))
	if _, gone := os.Lstat(ledger.File(g.StateDir, g.ID)); gone != nil && !r.Trees[0].IsLost {
		report.Lines = append(report.Lines, fmt.Sprintf("the check after sandbox %s is now complete", g.ID))
	}
	return report, err
}
