package stored

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"lazaret/internal/state/record"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

// workRecord is the part of a shadow.Record that a listing needs.
type workRecord struct {
	Profile string `json:"profile"`
	Mode    string `json:"mode"`
	Refs    string `json:"refs"`
	Works   map[string]struct {
		Since   time.Time `json:"since"`
		Refused string    `json:"refused"`
	} `json:"works"`
}

// Work describes the latest launch of a sandbox that has a git directory.
type Work struct {
	Profile string
	Private bool   // it was in a private checkout
	Branch  string // the agent's
	Since   time.Time
	Refused string // why its latest import left commits behind, or ""
}

// Work fails with fs.ErrNotExist if the sandbox has none. A record that is damaged or lost is another error.
func (p Project) Work(name string) (Work, error) {
	if p.Key == "" {
		return Work{}, fs.ErrNotExist
	}
	dir := identity.WorkDir(p.DataRoot, p.Key, name)
	file := filepath.Join(dir, identity.WorkRecord)
	kind := record.Kind[workRecord]{Version: identity.WorkFormat, Remedy: identity.WorkRemedy(dir)}
	r, err := kind.Read(file)
	if errors.Is(err, fs.ErrNotExist) && hasGitDirectory(dir) {
		return Work{}, kind.Damaged(file, errors.New("it is missing"))
	} else if err != nil {
		return Work{}, err
	}
	latest, exists := r.Works[r.Mode]
	if r.Works == nil || len(r.Works) > 0 && !exists {
		return Work{}, kind.Damaged(file, errors.New("it is incomplete"))
	} else if !exists {
		return Work{}, fs.ErrNotExist
	}
	return Work{
		Profile: r.Profile, Private: r.Mode == "branch", Branch: "lazaret/agent-" + cmp.Or(r.Refs, name),
		Since: latest.Since, Refused: latest.Refused,
	}, nil
}

func hasGitDirectory(dir string) bool {
	for _, mode := range Entries(dir) {
		if len(Entries(filepath.Join(dir, mode, "git"))) > 0 {
			return true
		}
	}
	return false
}
