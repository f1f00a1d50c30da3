// Package runsc chooses the copy of gVisor's runtime that a launch uses.
package runsc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lazaret/internal/atomicfile"
	"lazaret/internal/fail"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/podman"
	"lazaret/lazaret-launch/internal/stamp"
)

// Oldest is the date of the runsc that Lazaret brings, which internal/packaging/runsc pins.
const Oldest = 20260224

// Get is the fix for a runsc that is missing or too old.
const Get = "install Lazaret again, which brings one, or install it as https://gvisor.dev describes"

// privateDirs are where a user may put a newer copy for Lazaret alone.
var privateDirs = []string{"/usr/local/libexec/lazaret", "/usr/libexec/lazaret"}

// Copy is one copy of gVisor's runtime.
type Copy struct {
	Path    string `json:"path"`
	Release int    `json:"release"` // its date, as 20260224; 0 for a build from source that names none
}

// Newest chooses among Lazaret's own copy and the machine's, and refuses one that is too old.
// It runs them once, and again only when one of their files has changed.
func Newest(ctx context.Context, d dirs.Dirs) (Copy, error) {
	places := slices.Concat([]string{d.Bin}, privateDirs, filepath.SplitList(os.Getenv("PATH")))
	return newestIn(ctx, places, d.Cache)
}

// choice is what the cache remembers.
type choice struct {
	Among  string `json:"among"` // the stamps of all copies
	Newest Copy   `json:"newest"`
}

func newestIn(ctx context.Context, places []string, cacheDir string) (Copy, error) {
	var paths []string
	among := strconv.Itoa(Oldest)
	for _, dir := range places {
		if path, err := exec.LookPath(filepath.Join(dir, "runsc")); err == nil && filepath.IsAbs(path) {
			paths = append(paths, path)
			among += "\n" + path + " " + stamp.Of(path)
		}
	}
	cache := filepath.Join(cacheDir, "runsc-v3")
	var known choice
	if data, err := os.ReadFile(cache); err == nil && json.Unmarshal(data, &known) == nil && known.Among == among {
		return known.Newest, nil
	}
	newest, err := choose(ctx, paths)
	if err != nil {
		return Copy{}, fail.Hint(err, Get)
	}
	if data, err := json.Marshal(choice{among, newest}); err == nil && os.MkdirAll(cacheDir, 0o700) == nil {
		_ = atomicfile.Write(cache, data, 0o600) // the next launch asks again
	}
	return newest, nil
}

// choose passes over a copy that does not run. Of equals it takes the first.
func choose(ctx context.Context, paths []string) (Copy, error) {
	var copies []Copy
	var broken []error
	for _, path := range paths {
		if printed, err := AskVersion(ctx, path); err == nil {
			copies = append(copies, Copy{Path: path, Release: ParseRelease(printed)})
		} else {
			broken = append(broken, err)
		}
	}
	if len(copies) == 0 {
		return Copy{}, cmp.Or(errors.Join(broken...), errors.New("gVisor's runsc is not installed"))
	}
	newest := slices.MaxFunc(copies, func(a, b Copy) int { return cmp.Compare(a.rank(), b.rank()) })
	if newest.Release != 0 && newest.Release < Oldest {
		return newest, fmt.Errorf("%s is gVisor %d, and Lazaret needs %d or later",
			newest.Path, newest.Release, Oldest)
	}
	return newest, nil
}

// rank puts a copy with no date below every one that is known to do, and above every one that is known not to.
func (r Copy) rank() int { return cmp.Or(r.Release, Oldest-1) }

// ParseRelease reads gVisor's "release-20260810.0", Debian's "0.0~20260810.0", and the version of a Go
// module, whose date is followed by a time of day.
func ParseRelease(printed string) int {
	date, _ := strconv.Atoi(regexp.MustCompile(`\b20\d{6}`).FindString(printed))
	return date
}

// AskVersion returns what a program prints for --version.
func AskVersion(ctx context.Context, path string) (string, error) {
	cmd := exec.CommandContext(ctx, path, "--version")
	cmd.Env = podman.Environment()
	var complaint strings.Builder
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s does not run: %w\n%.500s", path, err, complaint.String())
	}
	return string(out), nil
}
