package shelf

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"lazaret/internal/state/dirs"
	"lazaret/internal/state/record"
	"lazaret/lazaret-launch/internal/stored"
)

const format = 1

var records = record.Kind[Discarded]{Version: format, Encoding: record.Gob}

// Discarded is a sandbox that has been set aside:
//
//	<state>/discarded/<id>/record           this
//	<state>/discarded/<id>/outcome/
//	<state>/discarded/<id>.<way>            an empty file, while it is on that Way
//	<data_root>/.discarded/<id>/work, own
type Discarded struct {
	Format     int
	ID         string // when it was discarded, in nanoseconds, and a random word
	Name       string
	ProjectKey string
	DataRoot   string
	RefsKey    string // the project through whose repository Refs are reached
	Namespace  string // that they lay in
	Refs       []Ref

	// Label is Name, or for all but the latest of one name NAME.1, NAME.2, from the oldest. Only lists set it.
	Label string
}

// Ref is one that the sandbox had in the user's repository. Several of one name are its values in turn.
type Ref struct {
	Submodule string // its path; "" for the top
	Name, ID  string
}

func newID(now time.Time) string {
	return fmt.Sprintf("%d-%s", now.UnixNano(), strings.ToLower(rand.Text()[:6]))
}

func entryDir(stateDir, id string) string   { return filepath.Join(dirs.Shelf(stateDir), id) }
func recordFile(stateDir, id string) string { return filepath.Join(entryDir(stateDir, id), "record") }
func dataShelf(dataRoot string) string      { return filepath.Join(dataRoot, ".discarded") }
func (d Discarded) dataDir() string         { return filepath.Join(dataShelf(d.DataRoot), d.ID) }

// List returns all that can be restored, oldest first, and an error for the records that it cannot read.
func List(stateDir string) ([]Discarded, error) {
	var all []Discarded
	var errs []error
	names := stored.Entries(dirs.Shelf(stateDir))
	for _, id := range names {
		if stored.TimeOf(id).IsZero() || slices.Contains(names, id+"."+string(Away)) {
			continue
		}
		d, err := records.Read(recordFile(stateDir, id))
		if err == nil {
			all = append(all, d)
		} else if !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, fmt.Errorf("%w; its files are in .discarded/%s in the storage directory", err, id))
		}
	}
	return all, errors.Join(errs...)
}

// Of is List for one project.
func Of(p stored.Project) ([]Discarded, error) {
	all, err := List(p.StateDir)
	all = slices.DeleteFunc(all, func(d Discarded) bool { return d.ProjectKey != p.Key || d.DataRoot != p.DataRoot })
	counts := map[string]int{}
	for i, d := range all {
		counts[d.Name]++
		all[i].Label = d.Name
		if slices.ContainsFunc(all[i+1:], func(later Discarded) bool { return later.Name == d.Name }) {
			all[i].Label += "." + strconv.Itoa(counts[d.Name])
		}
	}
	return all, err
}
