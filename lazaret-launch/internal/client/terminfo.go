package client

import (
	"fmt"
	"os"
	"path/filepath"

	"lazaret/lazaret-launch/internal/terminal"
)

const maxTerminfo = 64 << 10 // twice the format's own limit

// Terminfo returns the host's compiled entry for term, from wherever ncurses would take it, or nil.
func Terminfo(term string) []byte {
	name := terminal.TerminfoName(term)
	if name == "" {
		return nil
	}
	search := []string{os.Getenv("TERMINFO"), filepath.Join(os.Getenv("HOME"), ".terminfo")}
	search = append(search, filepath.SplitList(os.Getenv("TERMINFO_DIRS"))...)
	search = append(search, "/etc/terminfo", "/lib/terminfo", "/usr/share/terminfo", "/usr/lib/terminfo",
		"/usr/local/share/terminfo", "/run/current-system/sw/share/terminfo")
	for _, dir := range search {
		for _, name := range []string{name, fmt.Sprintf("%02x/%s", term[0], term)} {
			if entry := readEntry(filepath.Join(dir, name)); entry != nil && dir != "" {
				return entry
			}
		}
	}
	return nil
}

// readEntry checks the magic number, so that no link leads some other file of the host into a sandbox.
func readEntry(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxTerminfo {
		return nil
	}
	entry, _ := os.ReadFile(path)
	if magic := string(entry[:min(2, len(entry))]); magic != "\x1a\x01" && magic != "\x1e\x02" {
		return nil
	}
	return entry
}
