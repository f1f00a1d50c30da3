package review

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/atomicfile"
	"lazaret/lazaret-launch/internal/workspace/changes"
)

const seenFormat = 1

// seen is what the user's last diff showed. It is stored as gob, since a name need not be UTF-8.
type seen struct {
	Format  int
	Tips    []string
	Changes map[string]changes.Entry // what each path was to become
}

func (r *Review) seenFile(branch string) string {
	return filepath.Join(r.store.Dir, fmt.Sprintf("seen-%.6x", sha256.Sum256([]byte(branch))))
}

func (res *result) asSeen() seen {
	shown := seen{Format: seenFormat, Changes: map[string]changes.Entry{}}
	for i, s := range res.spans {
		if i == 0 {
			shown.Tips = s.tips
		}
		for _, c := range s.changes {
			shown.Changes[path.Join(s.repo.Path, c.Path)] = c.New
		}
	}
	return shown
}

// noteSeen passes over a part of the work, so that the rest stays new.
func (r *Review) noteSeen(res *result) error {
	if len(res.selection.Only) > 0 {
		return nil
	}
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(res.asSeen()); err != nil {
		return err
	}
	return atomicfile.Write(r.seenFile(res.selection.Branch), data.Bytes(), 0o600)
}

func (r *Review) forgetSeen(branch string) { _ = os.Remove(r.seenFile(branch)) } // there need be none

func (r *Review) lastSeen(branch string) (before seen, found bool) {
	data, err := os.ReadFile(r.seenFile(branch))
	if gob.NewDecoder(bytes.NewReader(data)).Decode(&before) != nil || before.Format > seenFormat {
		before = seen{} // all of it is news
	}
	return before, err == nil
}

// sinceSeen returns res as the way from what the last diff showed. It is only for showing.
func (r *Review) sinceSeen(ctx context.Context, res *result) (*result, error) {
	before, found := r.lastSeen(res.selection.Branch)
	if !found || len(res.spans) == 0 {
		return res, nil
	}
	top := res.spans[0]
	var ids []string
	for _, entry := range before.Changes {
		ids = append(ids, entry.ID)
	}
	blobs, err := top.git.Present(ctx, "blob", ids) // that of a merged file may have gone; all of the file is then new
	if err != nil {
		return nil, err
	}
	slices.Sort(blobs)
	var shown []changes.Change
	for name, entry := range before.Changes {
		if _, isThere := slices.BinarySearch(blobs, entry.ID); res.selection.covers(name) &&
			(isThere || !entry.IsBlob()) {
			shown = append(shown, changes.Change{Path: name, New: entry})
		}
	}
	top.known = append(before.Tips, top.from)
	if top.from, err = r.changedTree(ctx, top.git, top.from, shown); err != nil {
		return nil, err
	}
	news := *res
	news.spans = append([]span{top}, res.spans[1:]...)
	if slices.Equal(before.Tips, top.tips) {
		r.Tell(r.Name + " has made no commit since your last diff")
	}
	return &news, nil
}

// newSinceSeen says what the merge brings that the last diff did not show, or returns "".
// It compares the results rather than the tips, since a tip with new parents can change a merge and keep its files.
func (r *Review) newSinceSeen(ctx context.Context, res *result) string {
	before, found := r.lastSeen(res.selection.Branch)
	if !found {
		return ""
	}
	now, top := res.asSeen(), res.spans[0]
	if slices.Equal(before.Tips, now.Tips) {
		return ""
	}
	var files []string
	for name, entry := range now.Changes {
		if before.Changes[name] != entry {
			files = append(files, name)
		}
	}
	for name := range before.Changes {
		if _, still := now.Changes[name]; !still && res.selection.covers(name) {
			files = append(files, name+"  (no longer changed)")
		}
	}
	slices.Sort(files)
	args := []string{"log", "--no-show-signature", "--reverse", "--format=commit %h %s"}
	top.known = before.Tips
	log, _ := top.git.Line(ctx, append(args, top.commitRange()...)...) // the files say enough
	return r.Name + " has moved on since your last diff; this is new:\n" +
		strings.Trim(list(strings.Split(log, "\n"))+"\n"+list(files), "\n")
}
