package undo

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// NoteChanged records what the sandbox of a launch changed, so that Earlier can tell that from the user's own edits.
func (s Store) NoteChanged(save *Save, paths []string) {
	// The closing NUL tells a list that is whole from one that a loss of power emptied. With no list, all is suspect.
	_ = s.mark(save.Number, changedMark, strings.Join(paths, "\x00")+"\x00")
}

// Earlier returns a line for each earlier launch whose changes the save of the last one takes for the user's own.
// What the user has committed since does not count.
func (s Store) Earlier(last *Save) []string {
	var lines []string
	named := map[string]bool{}
	for _, summary := range s.List(last.Name) {
		if summary.Number >= last.Number || summary.ByUndo {
			continue
		}
		text, _ := os.ReadFile(s.saveFile(summary.Number) + changedMark)
		if string(text) == "\x00" {
			continue
		}
		save, err := s.Read(summary.Number)
		if err != nil {
			lines = append(lines, "warning: "+err.Error())
			continue
		}
		suspects := strings.Split(string(text), "\x00")
		if len(text) == 0 {
			for _, e := range slices.Concat(save.Entries, last.Entries) {
				suspects = append(suspects, e.Path)
			}
		}
		var paths []string
		for _, name := range suspects {
			if !named[name] && save.isOutstanding(name, last) {
				paths, named[name] = append(paths, name), true
			}
		}
		slices.Sort(paths)
		if len(paths) > 0 {
			lines = append(lines, fmt.Sprintf("these had changed before the last launch, and are not as they were %s: %s"+
				"\nto go back to then: lazaret-launch undo %s --to %d [PATH...]",
				summary.Describe(), strings.Join(some(paths), ", "), last.Name, summary.Number))
		}
	}
	return lines
}

// isOutstanding reports whether a file differs in a later save, by a change that is in no commit.
func (s *Save) isOutstanding(name string, later *Save) bool {
	was, now := find(s.Entries, name), find(later.Entries, name)
	isSame := was.Stamp == now.Stamp || was.ID != "" && was.ID == now.ID && was.Stamp.Mode == now.Stamp.Mode
	isCommitted := now.Keeping == InGit || was.Keeping == InGit && !now.Stamp.Exists() && !s.sameHeads(later)
	isUnsaved := slices.Contains(later.Scope.Skip, name) || later.Shields.Covers(name)
	return (was.IsFile() || now.IsFile()) && !isSame && !isUnsaved && (!isCommitted || was.Keeping == Copied)
}
