// Package prepared knows for what each sandbox has been set up, gives it a result, and takes a new one from a set-up.
package prepared

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"

	"lazaret/internal/plan"
	"lazaret/internal/state/record"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/setup/results"
)

// These say that the command must run before the sandbox can.
var (
	ErrNew   = errors.New("there is no result of the set-up to start from")
	ErrStale = errors.New("the sandbox is not set up for the files that it has")
)

// A stamp says what a sandbox has been set up for. No sandbox can write it.
type stamp struct {
	Format  int    `json:"format"`
	Result  string `json:"result"` // what lies beneath it, if anything
	Facts   string `json:"facts"`
	Branch  bool   `json:"branch"`  // one name has a workspace in each mode
	Inputs  string `json:"inputs"`  // "" until the sandbox is complete
	Adopted bool   `json:"adopted"` // it starts from the result, and nothing has run in it yet

	Dirs []string `json:"dirs"` // of the workspace: its own, besides sandbox_dirs
	Kept []string `json:"kept"` // as in a Result
}

var stamps = record.Kind[stamp]{Version: results.Format}

// Sandbox is the set-up's side of one sandbox.
type Sandbox struct {
	Plan  plan.Plan
	Wish  results.Wish
	Store own.Store
	Cache results.Cache

	stamp  stamp
	result results.Result // the zero value if none lies beneath it
	before before

	hadCheckout bool // before this launch, which may then move it
	isJudged    bool // this launch has compared the inputs, and nothing moves them before the command starts
}

func (s *Sandbox) stampFile() string { return filepath.Join(s.Store.Root(), "setup.json") }

func (s *Sandbox) save() error {
	s.stamp.Format = results.Format
	if err := s.Store.Open(); err != nil {
		return err
	}
	return stamps.Write(s.stampFile(), s.stamp)
}

// Load reads what the sandbox has been set up for. With a stamp that cannot be read, the command runs again.
func (s *Sandbox) Load() {
	if stored, _ := stamps.Read(s.stampFile()); stored.Format == results.Format {
		s.stamp = stored
	}
	if s.stamp.Result == "" {
		return
	}
	var err error
	if s.result, err = s.Cache.Read(s.stamp.Result); err != nil { // the user has deleted it
		s.stamp.Result, s.stamp.Inputs, s.stamp.Adopted = "", "", false
	}
}

// Admit comes before a sandbox that is not itself a set-up boots. It may return ErrNew or ErrStale.
func (s *Sandbox) Admit(hasCheckout bool) error {
	if s.Plan.Setup == nil && s.stamp.Adopted { // the rest of the result could later replace its work
		s.stamp.Adopted = false
		return s.save()
	}
	if s.Plan.Setup == nil {
		return nil
	}
	s.hadCheckout = s.Plan.Branch && hasCheckout
	if s.stamp.Format == 0 && !s.hadCheckout && s.isEmpty() {
		if err := s.adopt(); err != nil {
			return err
		}
	}
	isComplete := s.stamp.Inputs != "" || s.stamp.Adopted && s.stamp.Result == s.Wish.Result
	if !isComplete || s.stamp.Facts != s.Wish.Facts || s.stamp.Branch != s.Plan.Branch {
		return ErrStale
	}
	if s.Plan.Branch {
		return nil // its checkout may still move
	}
	// Only a sandbox may write the user's files, so the command has to make those again.
	if s.stamp.Adopted && len(s.result.Written()) > len(s.stamp.Dirs) {
		return ErrStale
	}
	return s.judge(s.Plan.Project)
}

// isEmpty reports whether a result would replace nothing of the sandbox's.
func (s *Sandbox) isEmpty() bool {
	dirs := []string{filepath.Join(s.Store.Root(), servicesName)}
	for _, name := range plan.InWorkspace(s.Plan.SandboxDirs) {
		dirs = append(dirs, s.Store.Dir(path.Join(plan.Workspace, name)))
	}
	return !slices.ContainsFunc(dirs, func(dir string) bool {
		entries, err := os.ReadDir(dir)
		return len(entries) > 0 || err != nil && !os.IsNotExist(err)
	})
}

func (s *Sandbox) adopt() error {
	result, err := s.Cache.Read(s.Wish.Result)
	if err != nil {
		return ErrNew
	}
	if err := s.Store.Open(); err != nil {
		return err
	}
	if err := s.Cache.Pin(result.Name, filepath.Join(s.Store.Root(), "setup.pin")); os.IsNotExist(err) {
		return ErrNew
	} else if err != nil {
		return err
	}
	s.result = result
	s.stamp = stamp{Result: result.Name, Facts: result.Facts, Branch: s.Plan.Branch, Kept: result.Kept, Adopted: true}
	s.addDirs(result.Mounted)
	if !s.Plan.Branch {
		s.addDirs(result.Small)
	}
	if err := s.copyServices(); err != nil {
		return err
	}
	return s.save()
}

func (s *Sandbox) addDirs(names []string) {
	for _, name := range names {
		if len(s.stamp.Dirs) < maxMounts && !slices.Contains(s.stamp.Dirs, name) {
			s.stamp.Dirs = append(s.stamp.Dirs, name)
		}
	}
}

// judge compares the inputs in the workspace with those that the sandbox was set up for.
func (s *Sandbox) judge(workspace string) error {
	want := s.stamp.Inputs
	if s.stamp.Adopted {
		want = s.result.Inputs
	}
	have, err := s.digest(workspace)
	if err == nil && have != want {
		return ErrStale
	}
	return err
}

func (s *Sandbox) digest(workspace string) (string, error) {
	return results.DigestFiles(workspace, s.Plan.Setup.Inputs, plan.InWorkspace(s.Dirs()))
}

// Deliver gives a new private checkout its part of the result. It comes before gVisor boots, which then caches the
// checkout. It may return ErrStale.
func (s *Sandbox) Deliver(places Places) error {
	if s.Plan.Setup == nil || !s.Plan.Branch || !s.stamp.Adopted {
		return nil
	}
	if err := s.judge(places.Workspace); err != nil {
		return err
	}
	if err := s.deliver(places.Workspace); err != nil {
		return err
	}
	s.isJudged = !s.hadCheckout
	if s.result.MayChange(s.Plan.Setup.Inputs) {
		return s.Finish(places, nil)
	}
	return s.finishFor(s.result.Inputs)
}

// Complete comes when the sandbox's files are what its command will see. It may return ErrStale.
func (s *Sandbox) Complete(places Places) error {
	if err := s.CopyModules(places); err != nil || s.Plan.Setup == nil {
		return err
	}
	switch {
	case s.Plan.Branch && !s.isJudged:
		return s.judge(places.Workspace)
	case s.stamp.Adopted: // in place, where Admit has compared the inputs
		return s.finishFor(s.result.Inputs)
	}
	return nil
}

// Begin comes before a sandbox boots that runs the command for itself.
func (s *Sandbox) Begin() error {
	s.stamp.Inputs, s.stamp.Adopted = "", false // a run that fails leaves it fit for no inputs
	if !s.Plan.Branch && s.result.Name != "" {
		s.addDirs(slices.Concat(s.result.Mounted, s.result.Small))
	} else if !s.Plan.Branch {
		s.addDirs(hostsOwn(s.Plan.Project))
	}
	return s.save()
}

// Finish records that the sandbox is set up, for its inputs as they are now. kept is as in a Result.
func (s *Sandbox) Finish(places Places, kept []string) error {
	inputs, err := s.digest(places.Workspace)
	if err != nil {
		return err
	}
	s.stamp.Kept = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.stamp.Kept, kept))))
	return s.finishFor(inputs)
}

func (s *Sandbox) finishFor(inputs string) error {
	s.stamp.Facts, s.stamp.Branch, s.stamp.Inputs, s.stamp.Adopted = s.Wish.Facts, s.Plan.Branch, inputs, false
	return s.save()
}

// Dirs is the plan's SandboxDirs, with those that the set-up has made.
func (s *Sandbox) Dirs() []string {
	dirs := slices.Clone(s.Plan.SandboxDirs)
	for _, name := range s.stamp.Dirs {
		dir := path.Join(plan.Workspace, name)
		if !slices.Contains(plan.Targets(s.Plan.Volumes), dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Kept lists the top directories that the set-up has written.
func (s *Sandbox) Kept() []string { return s.stamp.Kept }

// Made lists what a private checkout has been given copies of.
func (s *Sandbox) Made() []string {
	made := slices.Concat(s.result.Small, s.result.Added)
	return made[:min(len(made), maxExcluded)]
}

// Beneath returns the result that lies beneath the sandbox, or the zero value. It fits while the base is the same.
func (s *Sandbox) Beneath() (result own.Store, fits bool) {
	if s.result.Name == "" {
		return own.Store{}, false
	}
	return s.Cache.Store(s.result.Name), s.result.Base == s.Wish.Base
}
