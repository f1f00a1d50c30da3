// Package gitconfig decides which git settings a sandbox may see, which are harmless on the host, and which name files
// that the host's git would run. Git itself parses the files; this package reads and writes lists of entries.
package gitconfig

import (
	"strings"
)

// Entry is one setting.
type Entry struct {
	Scope    string // system, global, local, worktree or command
	File     string // where it was set, as git printed it
	Key      string // section and name in lower case; a subsection between them keeps its case
	Value    string
	Implicit bool // it had no "=", which means true
}

// ListArgs make `git config` print what ParseList reads.
func ListArgs() []string {
	return []string{"config", "--list", "-z", "--show-scope", "--show-origin"}
}

// ParseList reads the output of git with ListArgs.
func ParseList(output string) []Entry {
	var entries []Entry
	for fields := strings.Split(output, "\x00"); len(fields) > 3; fields = fields[3:] {
		key, value, explicit := strings.Cut(fields[2], "\n")
		entry := Entry{Scope: fields[0], Key: key, Value: value, Implicit: !explicit}
		if file, ok := strings.CutPrefix(fields[1], "file:"); ok {
			entry.File = file
		}
		entries = append(entries, entry)
	}
	return entries
}

// Last returns the value that git would use for key, or "".
func Last(entries []Entry, key string) string {
	value := ""
	for _, e := range entries {
		if e.Key == key {
			if value = e.Value; e.Implicit {
				value = "true"
			}
		}
	}
	return value
}

// True reports whether key is set to one of git's words for true.
func True(entries []Entry, key string) bool {
	value := strings.ToLower(Last(entries, key))
	return value == "true" || value == "yes" || value == "on" || value == "1"
}

// False reports whether key is set to one of git's words for false.
func False(entries []Entry, key string) bool {
	value := strings.ToLower(Last(entries, key))
	return value == "false" || value == "no" || value == "off" || value == "0"
}

// Render writes entries as a config file. It leaves out those whose key the format cannot hold.
func Render(entries []Entry) string {
	subsection := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	value := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`)
	var b strings.Builder
	previous := ""
	for _, e := range entries {
		section, middle, name := split(e.Key)
		if !word(section) || !word(name) || name[0] < 'a' || strings.ContainsAny(middle, "\n\x00") ||
			strings.Contains(e.Value, "\x00") {
			continue
		}
		header := "[" + section + "]\n"
		if strings.Count(e.Key, ".") > 1 {
			header = "[" + section + ` "` + subsection.Replace(middle) + "\"]\n"
		}
		if header != previous {
			b.WriteString(header)
			previous = header
		}
		b.WriteString("\t" + name)
		if !e.Implicit {
			b.WriteString(` = "` + value.Replace(e.Value) + `"`)
		}
		b.WriteByte('\n')
	}
	return b.String()
}

func word(s string) bool {
	return s != "" && strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

func split(key string) (section, subsection, name string) {
	section, name, _ = strings.Cut(key, ".")
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		subsection, name = name[:dot], name[dot+1:]
	}
	return section, subsection, name
}

// keys is a set of patterns: "section.name", with any subsection, or "section" for all of it.
type keys map[string]bool

func keySet(patterns string) keys {
	set := keys{}
	for pattern := range strings.FieldsSeq(patterns) {
		set[pattern] = true
	}
	return set
}

func (k keys) has(key string) bool {
	section, _, name := split(key)
	return k[section] || k[section+"."+name]
}
