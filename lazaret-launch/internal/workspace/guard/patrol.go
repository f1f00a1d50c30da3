package guard

import (
	"context"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"time"

	"lazaret/internal/escape"
	"lazaret/lazaret-launch/internal/workspace/guard/ledger"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/gitconfig"
)

// Patrol disarms new repositories in the project while the sandbox runs, since the user's git may enter one at any
// time. It is told where they are, and then looks at random moments: no event reports a write through mmap or through
// another hard link, and a sandbox could dodge a steady beat.
type Patrol struct {
	guard *Guard
	dir   hostiledir.Dir
	named func() gitconfig.Named // by the user's own settings
	inert map[string]bool        // the texts of configs that were found harmless
	finds map[string]int         // how often each place was found armed

	mu     sync.Mutex
	places map[string]bool
	wake   chan struct{}
}

// Patrol may be called once Protect has succeeded for a sandbox in place.
func (g *Guard) Patrol() *Patrol {
	return &Patrol{
		guard: g, dir: g.held[g.project.Top], named: sync.OnceValue(g.personalPaths),
		inert: map[string]bool{}, finds: map[string]int{},
		places: map[string]bool{}, wake: make(chan struct{}, 1),
	}
}

// Note adds a place: an entry of the project that is named .git or HEAD.
func (p *Patrol) Note(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.places[name] = true
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// Start returns at once. Call stop before Scan.
func (p *Patrol) Start(suspend func(why string)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { p.run(ctx, suspend) })
	return func() {
		cancel()
		running.Wait()
	}
}

// run sleeps for as long as there is no new repository.
func (p *Patrol) run(ctx context.Context, suspend func(why string)) {
	for {
		var next <-chan time.Time
		wake := p.wake
		if left := p.round(suspend); left > 0 {
			next, wake = time.After(rand.N(longestPatrolPause)), nil
		}
		select {
		case <-ctx.Done():
			return
		case <-next:
		case <-wake:
		}
	}
}

// round looks at each place once, and returns how many there are.
func (p *Patrol) round(suspend func(why string)) int {
	top, _ := p.dir.Location() // the exit scan reports a project that has gone
	if top == "" {
		return 0
	}
	l := &look{Patrol: p, scan: &scan{Guard: p.guard, Tree: p.guard.project, dir: p.dir, top: top}}
	places := p.current(l)
	if len(places) > maxPatrolled {
		suspend("it has made too many repositories in the project to keep them all disarmed; use --branch for that")
	}
	for _, name := range places {
		l.isArmed, l.isLast = false, p.finds[name]+1 >= maxFinds
		l.at(name)
		if l.isArmed {
			p.finds[name]++
		}
		if l.isArmed && l.isLast {
			delete(p.finds, name)
			suspend("it keeps giving the repository in " + escape.Text(path.Dir(name)) + " hooks or settings that " +
				"your git would run; run no git there before you stop the sandbox")
		}
	}
	p.record(l.scan.disarmed)
	return len(places)
}

// current drops the places that have gone, and those that the sandbox cannot write.
func (p *Patrol) current(l *look) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.places, func(name string, _ bool) bool {
		_, err := p.dir.Lstat(name)
		return isMissing(err) || !p.dir.IsDir(path.Dir(name)) || l.isProtected(name) ||
			name == "HEAD" && l.isProtected(".git") // git looks there first
	})
	return slices.Sorted(maps.Keys(p.places))
}

// record keeps what was disarmed for the report of the exit scan, which may be another process's.
func (p *Patrol) record(disarmed []finding) {
	if len(disarmed) == 0 {
		return
	}
	r, err := ledger.Read(p.guard.StateDir, p.guard.ID)
	if err != nil || len(r.Trees[0].Disarmed) > maxPatrolled {
		return // the files' new names still tell
	}
	if r.Trees[0].Disarmed == nil {
		r.Trees[0].Disarmed = map[string]string{}
	}
	for _, f := range disarmed {
		r.Trees[0].Disarmed[f.path] = f.what
	}
	_ = r.Write(p.guard.StateDir, p.guard.ID)
}
