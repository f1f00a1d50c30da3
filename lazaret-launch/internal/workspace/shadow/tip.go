package shadow

import (
	"cmp"

	"lazaret/lazaret-launch/internal/workspace/hostiledir"
)

// Tip returns the last commit of the agent's branch that reached the host, or else where the latest work began.
func (s *Store) Tip() string {
	work := s.Works[s.Mode]
	if work == nil {
		return ""
	}
	return cmp.Or(work.Parts[0].Published[s.Namespace().Branch()], work.Parts[0].Base)
}

// StandsOn returns the commit that the agent is on, whatever the branch, if it made that and the host has it, or "".
func (s *Store) StandsOn() string {
	latest := &Shadow{Store: s, Mode: s.Mode, Work: s.Works[s.Mode]}
	if latest.Work == nil || len(latest.Work.Parts[0].Published) == 0 {
		return ""
	}
	var err error
	if latest.git, err = hostiledir.Open(latest.gitDir()); err != nil {
		return ""
	}
	defer latest.Close()
	top := latest.loadRepo(latest.Work.Parts[0], nil)
	if _, head := latest.Head(top); head != top.Base && valueSet(top.Published)[head] && !valueSet(top.seeded)[head] {
		return head
	}
	return ""
}

// HasWorked reports whether the agent has moved from where it began, on its own branch or another.
func (s *Store) HasWorked() bool {
	work := s.Works[s.Mode]
	return work != nil && (s.Tip() != work.Parts[0].Base || s.StandsOn() != "")
}
