// Package imagemerge decides what becomes of a profile's system databases when its image changes.
//
// A persisted copy of a file hides the image's copy whole. For a database such as dpkg's that would lose the new
// image's entries, so the two are merged entry by entry. Each merge sees three texts: base from the old image, ours
// from the profile, and theirs from the new image. Ours was written by a sandbox and may hold anything.
package imagemerge

import (
	"path"
	"slices"
	"strings"

	"lazaret/policy/layers"
)

// StatusPath is dpkg's list of packages. [Status] merges it.
const StatusPath = layers.StatusPath

// TriggersDir holds one table for each trigger that packages listen to.
const TriggersDir = layers.TriggersDir

type record struct{ key, text string }

var splitters = map[layers.Form]func(string) []record{
	layers.Accounts: accounts, layers.Lines: lines, layers.Overrides: overrides, layers.Diversions: diversions,
	layers.Marks: marks,
}

func splitter(file string) func(string) []record { return splitters[layers.FormOf(file)] }

// IsTable reports whether [Table] can merge the file at this absolute path.
func IsTable(file string) bool { return splitter(file) != nil }

// Table merges a file for which IsTable holds. An entry that the profile added, changed or removed stays so;
// every other entry follows the new image.
func Table(file, base, ours, theirs string) string {
	split := splitter(file)
	old, mine, fresh := byKey(split(base)), byKey(split(ours)), byKey(split(theirs))
	var merged strings.Builder
	seen := map[string]bool{}
	for _, r := range slices.Concat(split(theirs), split(ours)) {
		switch {
		case seen[r.key]:
		case mine[r.key] == old[r.key]:
			merged.WriteString(fresh[r.key])
		default:
			merged.WriteString(mine[r.key])
		}
		seen[r.key] = true
	}
	return merged.String()
}

func byKey(records []record) map[string]string {
	texts := map[string]string{}
	for _, r := range slices.Backward(records) {
		texts[r.key] = r.text
	}
	return texts
}

func keyedLines(text string, key func(line string) string) []record {
	var records []record
	for line := range strings.SplitSeq(text, "\n") {
		if line != "" {
			records = append(records, record{key(line), line + "\n"})
		}
	}
	return records
}

func lines(text string) []record { return keyedLines(text, func(line string) string { return line }) }

func accounts(text string) []record {
	return keyedLines(text, func(line string) string {
		name, _, _ := strings.Cut(line, ":")
		return name
	})
}

// overrides splits lines of user, group, mode and path.
func overrides(text string) []record {
	return keyedLines(text, func(line string) string {
		fields := strings.SplitN(line, " ", 4)
		return fields[len(fields)-1]
	})
}

// diversions splits groups of three lines: from, to and package.
func diversions(text string) []record {
	var records []record
	for all := lines(text); len(all) >= 3; all = all[3:] {
		records = append(records, record{all[0].key, all[0].text + all[1].text + all[2].text})
	}
	return records
}

// marks splits apt's notes of which packages came only as dependencies.
func marks(text string) []record {
	var records []record
	for _, s := range stanzas(text) {
		records = append(records, record{s.field("Package") + ":" + s.field("Architecture"), string(s) + "\n"})
	}
	return records
}

// Regenerated reports whether a file is a cache, a log or a backup, whose hidden copy in the image nobody misses.
func Regenerated(file string) bool {
	for _, dir := range []string{
		"/var/cache/", "/var/log/", "/var/backups/", "/var/tmp/", "/var/lib/apt/", "/var/lib/dpkg/",
		"/root/.cache/", "/root/.npm/",
	} {
		if strings.HasPrefix(file, dir) {
			return true
		}
	}
	isBackup := path.Dir(file) == "/etc" && strings.HasSuffix(file, "-")
	isIndex := file == "/etc/ld.so.cache" || file == "/etc/ssl/certs/ca-certificates.crt"
	return isIndex || strings.HasSuffix(file, ".pyc") || isBackup
}
