package keeper

import (
	"sync"

	"lazaret/internal/state/manifest"
)

// listing is a sandbox's manifest, which ps and the approver read. It is safe for concurrent use.
type listing struct {
	runDir string

	mu        sync.Mutex
	manifest  manifest.Manifest
	published bool
}

func newListing(runDir string, first manifest.Manifest) *listing {
	return &listing{runDir: runDir, manifest: first}
}

// publish makes the sandbox visible. Its control socket must be listening by then.
func (l *listing) publish() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.published = true
	return manifest.Write(l.runDir, l.manifest)
}

func (l *listing) update(change func(*manifest.Manifest)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.manifest)
	if !l.published {
		return nil
	}
	return manifest.Write(l.runDir, l.manifest)
}

// withdraw takes the manifest away for good.
func (l *listing) withdraw() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.published = false
	_ = manifest.Remove(l.runDir, l.manifest.ID) // the teardown tries again
}

// setState goes on if the manifest cannot be written: that must not keep a sandbox from stopping.
func (l *listing) setState(state string) {
	_ = l.update(func(m *manifest.Manifest) { m.State = state })
}

func (l *listing) state() string { return l.current().State }

func (l *listing) current() manifest.Manifest {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.manifest
}
