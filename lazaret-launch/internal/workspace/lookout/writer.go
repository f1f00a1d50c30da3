package lookout

import (
	"os"
	"path/filepath"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/filetree"
)

// isWrittenBySandbox reports whether gVisor has a file open for writing. An event does not say who caused it, but
// gVisor keeps its descriptor of a file that a sandbox wrote until thousands of other files have been used (runsc
// 20260224). Past that, the file passes for the user's, which errs on the safe side.
func isWrittenBySandbox(tree filetree.Tree, name string) bool {
	file, _, err := tree.Regular(name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	wanted, err := file.Stat()
	if err != nil {
		return false
	}
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, command := range commands {
		text, _ := os.ReadFile(command) // it may have ended
		if strings.HasPrefix(string(text), "runsc-") && writes(filepath.Dir(command)+"/fd/", wanted) {
			return true
		}
	}
	return false
}

func writes(descriptors string, wanted os.FileInfo) bool {
	entries, _ := os.ReadDir(descriptors) // it may be another user's
	for _, entry := range entries {
		link, err := entry.Info()
		if err != nil || link.Mode()&0o200 == 0 {
			continue
		}
		if target, err := os.Stat(descriptors + entry.Name()); err == nil && os.SameFile(target, wanted) {
			return true
		}
	}
	return false
}
