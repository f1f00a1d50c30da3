// Package queue lets tasks take turns, in the order in which they came, with no process in charge.
//
// Each task has a file that it keeps locked, so the kernel gives up the place of one that dies. A task that waits
// sleeps on the lock of the one before it, and only the first looks for a free place.
package queue

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"lazaret/internal/filelock"
	"lazaret/internal/state/dirs"
)

const (
	waiting = "waiting-"
	running = "running-"
	// lookEvery is how often the first in line counts those that run.
	lookEvery = 200 * time.Millisecond
)

// Place is a task's place, in the line or among those that run.
type Place struct {
	dir, ticket string
	file        string // the name of the one that is locked
	lock        filelock.Lock
}

// Join takes a place in the line that dir holds. An earlier time comes first.
func Join(dir string, since time.Time) (*Place, error) {
	p := &Place{dir: dir, ticket: fmt.Sprintf("%020d-%d", since.UnixNano(), os.Getpid())}
	if err := dirs.MakePrivate(p.dir); err != nil {
		return nil, err
	}
	return p, p.alone(func() error { return p.become(waiting) })
}

// alone keeps others from taking a file that is made and not yet locked for a dead task's.
func (p *Place) alone(do func() error) error {
	lock, err := filelock.Take(context.Background(), p.dir, filelock.Exclusive)
	if err != nil {
		return err
	}
	defer lock.Release()
	return do()
}

func (p *Place) become(state string) error {
	lock, err := filelock.Take(context.Background(), filepath.Join(p.dir, state+p.ticket), filelock.Exclusive)
	if err == nil {
		p.Leave()
		p.file, p.lock = state+p.ticket, lock
	}
	return err
}

// Leave gives the place up. It may be called again.
func (p *Place) Leave() {
	if p.file != "" {
		_ = os.Remove(filepath.Join(p.dir, p.file)) // else the next task clears it away
		p.lock.Release()
		p.file = ""
	}
}

// Try begins to run if nobody waits ahead and fewer than parallel run. Else it returns the files of those ahead.
func (p *Place) Try(parallel int) (runs bool, ahead []string, err error) {
	err = p.alone(func() error {
		entries, err := os.ReadDir(p.dir)
		busy := 0
		for _, entry := range entries {
			switch name := entry.Name(); {
			case !filelock.Held(filepath.Join(p.dir, name)):
				_ = os.Remove(filepath.Join(p.dir, name))
			case strings.HasPrefix(name, running):
				busy++
			case name < p.file:
				ahead = append(ahead, name)
			}
		}
		runs = err == nil && len(ahead) == 0 && busy < parallel
		if runs {
			return p.become(running)
		}
		return err
	})
	return runs, ahead, err
}

// Wait returns when the task may run.
func (p *Place) Wait(ctx context.Context, parallel int) error {
	for ctx.Err() == nil {
		runs, ahead, err := p.Try(parallel)
		if runs || err != nil {
			return err
		}
		if len(ahead) == 0 {
			time.Sleep(lookEvery)
			continue
		}
		lock, err := filelock.Take(ctx, filepath.Join(p.dir, slices.Max(ahead)), filelock.Shared)
		if err != nil {
			return err
		}
		lock.Release()
	}
	return context.Cause(ctx)
}
