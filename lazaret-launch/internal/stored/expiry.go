package stored

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"lazaret/internal/state/dirs"
)

// Keep is how long a discarded sandbox can be restored.
const Keep = 7 * 24 * time.Hour

// TimeOf returns when the sandbox with this id was discarded, or the zero time if it is no id.
func TimeOf(id string) time.Time {
	stamp, word, _ := strings.Cut(id, "-")
	nanoseconds, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil || word == "" || strings.Contains(word, ".") {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds)
}

// IsExpired reports whether the sandbox with this id has been kept long enough.
func IsExpired(id string, now time.Time) bool {
	return !TimeOf(id).IsZero() && now.Sub(TimeOf(id)) > Keep
}

// Entries returns the names in a directory, and so the ids oldest first.
func Entries(dir string) []string {
	var names []string
	entries, _ := os.ReadDir(dir) // no directory, nothing discarded
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// Unsettled reports whether package shelf has anything to settle. It reads one directory.
func Unsettled(stateDir string, now time.Time) bool {
	return slices.ContainsFunc(Entries(dirs.Shelf(stateDir)), func(name string) bool {
		return strings.Contains(name, ".") || IsExpired(name, now)
	})
}
