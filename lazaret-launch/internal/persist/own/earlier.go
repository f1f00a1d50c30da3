package own

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Earlier lists what a store of format 1 holds, such as conversations and databases. Its sandbox keeps having those
// where they were, though no profile lists them any more.
func (s Store) Earlier() (dirs, files []string) {
	if text, _ := os.ReadFile(filepath.Join(s.root, formatName)); strings.TrimSpace(string(text)) != "1" {
		return nil, nil
	}
	entries, _ := os.ReadDir(filepath.Join(s.root, "files")) // no directory, no files
	for _, entry := range entries {
		files = append(files, Decode(entry.Name()))
	}
	isEmpty := func(target string) bool {
		entries, _ := os.ReadDir(s.Dir(target))
		return len(entries) == 0 && !strings.HasPrefix(target, "/root/")
	}
	return slices.DeleteFunc(s.Targets(), isEmpty), files
}
