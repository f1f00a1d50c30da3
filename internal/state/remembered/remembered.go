// Package remembered stores, for each profile, the names that the user chose to remember in the approver.
// The files lie in the state directory, which no sandbox can write.
package remembered

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/filelock"
	"lazaret/internal/state/record"
	"lazaret/policy/egress"
)

const format = 1

type entry struct {
	Format  int      `json:"format"`
	Domains []string `json:"domains"`
}

var records = record.Kind[entry]{
	Version: format, Encoding: record.JSONIndented,
	Remedy: "mend the file, or remove it to forget this profile's names",
}

func directory(stateDir string) string { return filepath.Join(stateDir, "remembered") }

func path(stateDir, profile string) (string, error) {
	if profile == "" || strings.ContainsAny(profile, "/.") {
		return "", fmt.Errorf("%q is not a profile name", profile)
	}
	return filepath.Join(directory(stateDir), profile+".json"), nil
}

// List returns a profile's names, sorted, in the syntax of allow_domains.
func List(stateDir, profile string) ([]string, error) {
	file, err := path(stateDir, profile)
	if err != nil {
		return nil, err
	}
	r, err := records.Read(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if _, err := egress.ParseDomains(r.Domains); err != nil {
		return nil, records.Damaged(file, err)
	}
	return r.Domains, nil
}

// Profiles returns the profiles that have a file.
func Profiles(stateDir string) []string {
	var profiles []string
	entries, _ := os.ReadDir(directory(stateDir)) // no directory, no names
	for _, entry := range entries {
		if profile, ok := strings.CutSuffix(entry.Name(), ".json"); ok {
			profiles = append(profiles, profile)
		}
	}
	return profiles
}

// Add remembers d for later launches of the profile.
func Add(stateDir, profile string, d egress.Domain) error {
	if _, err := egress.ParseDomain(d.String()); err != nil {
		return err
	}
	return update(stateDir, profile, func(domains []string) []string { return append(domains, d.String()) })
}

// Forget takes back the entries that match, and returns them.
func Forget(stateDir, profile string, match func(egress.Domain) bool) (forgotten []string, err error) {
	err = update(stateDir, profile, func(domains []string) []string {
		return slices.DeleteFunc(domains, func(text string) bool {
			d, _ := egress.ParseDomain(text) // List has checked it
			if !match(d) {
				return false
			}
			forgotten = append(forgotten, text)
			return true
		})
	})
	return forgotten, err
}

// update holds a lock on the directory, so that the approver and a forget do not undo each other.
func update(stateDir, profile string, change func([]string) []string) error {
	file, err := path(stateDir, profile)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(directory(stateDir), 0o700); err != nil {
		return err
	}
	lock, err := filelock.Take(context.Background(), directory(stateDir), filelock.Exclusive)
	if err != nil {
		return err
	}
	defer lock.Release()
	domains, err := List(stateDir, profile)
	if err != nil {
		return err
	}
	if domains = change(domains); len(domains) == 0 {
		return os.RemoveAll(file)
	}
	slices.Sort(domains)
	return records.WriteDurable(file, entry{format, slices.Compact(domains)})
}
