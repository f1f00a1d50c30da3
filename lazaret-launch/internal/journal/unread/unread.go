// Package unread keeps the lines that nobody was there to read, for the user's next command.
package unread

import (
	"os"
	"path/filepath"
	"strings"

	"lazaret/internal/atomicfile"
	"lazaret/internal/state/dirs"
)

func directory(d dirs.Dirs) string { return filepath.Join(d.State, "unread") }

// Keep stores lines about the sandbox with this id, for the user's next command.
func Keep(d dirs.Dirs, id string, lines ...string) {
	if os.MkdirAll(directory(d), 0o700) == nil {
		path := filepath.Join(directory(d), id+".txt")
		earlier, _ := os.ReadFile(path)
		_ = atomicfile.Write(path, append(earlier, strings.Join(lines, "\n")+"\n"...), 0o600) // nobody is left to tell
	}
}

// failureOf keeps a task's failure apart from its other lines, which no verb shows again.
func failureOf(id string) string { return id + "-failure" }

// KeepFailure stores the line that says that a task failed, until it is taken or dropped.
func KeepFailure(d dirs.Dirs, id, line string) { Keep(d, failureOf(id), line) }

// DropFailure is for a verb that has told the user how the task ended.
func DropFailure(d dirs.Dirs, id string) {
	_ = os.Remove(filepath.Join(directory(d), failureOf(id)+".txt")) // at worst it is said twice
}

// Take returns, once, the closing lines of sandboxes that ended with nobody there to read them.
func Take(d dirs.Dirs) []string {
	var texts []string
	entries, _ := os.ReadDir(directory(d))
	for _, entry := range entries {
		path := filepath.Join(directory(d), entry.Name())
		if filepath.Ext(path) != ".txt" {
			continue
		}
		if text, err := os.ReadFile(path); err == nil && os.Remove(path) == nil {
			texts = append(texts, string(text))
		}
	}
	return texts
}
