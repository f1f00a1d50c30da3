package undo

import (
	"os"
	"slices"

	"lazaret/policy/subpath"
)

// scrub deletes the copies that earlier saves made of files which are hidden now. It takes only those that equal the
// file as it is, since any other may be the way back from a sandbox's damage.
func (d *Draft) scrub() {
	spare := map[string]bool{}
	isSpare := func(e Entry) bool {
		if e.Keeping != Copied || !subpath.Within(e.Path, d.hidden...) {
			return false
		}
		now, _ := d.tree.Stat(e.Path)
		return now == e.Stamp || spare[e.ID]
	}
	for _, e := range d.earlier.Entries {
		if isSpare(e) {
			spare[e.ID] = true
		}
	}
	if len(spare) == 0 {
		return
	}
	for _, number := range d.Store.numbers() {
		save, err := d.Store.Read(number)
		if err != nil {
			return // nobody knows what it needs
		}
		mayRun := save.Format > 1 && !save.ByUndo && !slices.Contains(d.Store.marks(number), changedMark)
		for _, e := range save.Entries {
			if mayRun || !isSpare(e) {
				delete(spare, e.ID)
			}
		}
	}
	for id := range spare {
		_ = os.Remove(d.Store.copyFile(id)) // if it stays, it goes with its save
	}
}
