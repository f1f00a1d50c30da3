package survey

import (
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/hostiledir"
)

const (
	// maxEntries bounds how much of one folder or list is looked at.
	maxEntries = 10_000
	// maxText bounds how much of one file is.
	maxText = 1 << 20
	// maxParts bounds the folders beneath the top that get a set-up of their own.
	maxParts = 6
)

// folder is a folder of the project. What cannot be read is not there.
type folder struct {
	project hostiledir.Dir
	name    string
}

// isPlainPath reports whether a name that the project chose means nothing special to a shell or in a setting.
func isPlainPath(name string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.@*/-"
	return fs.ValidPath(name) && name[0] != '-' && !strings.HasPrefix(name, ".git/") && strings.Trim(name, plain) == ""
}

// glob opens only folders, so that a FIFO cannot make it wait.
func (f folder) glob(pattern string) []string {
	found := []string{"."}
	for part := range strings.SplitSeq(pattern, "/") {
		var next []string
		for _, dir := range found[:min(len(found), maxEntries)] {
			next = append(next, f.matches(dir, part)...)
		}
		found = next
	}
	slices.Sort(found)
	return found
}

func (f folder) matches(dir, part string) (found []string) {
	if !strings.Contains(part, "*") {
		if _, err := f.project.Stat(path.Join(f.name, dir, part)); err != nil {
			return nil
		}
		return []string{path.Join(dir, part)}
	}
	entries, _ := f.project.List(path.Join(f.name, dir), maxEntries)
	for _, entry := range entries {
		if matched, _ := path.Match(part, entry.Name()); matched && entry.Name() != "node_modules" {
			found = append(found, path.Join(dir, entry.Name()))
		}
	}
	return found
}

func (f folder) has(pattern string) bool { return len(f.glob(pattern)) > 0 }

// first returns the first of names that exists, or "".
func (f folder) first(names ...string) string {
	if at := slices.IndexFunc(names, f.has); at >= 0 {
		return names[at]
	}
	return ""
}

// text returns the start of a file, whichever editor saved it.
func (f folder) text(name string) string {
	file, _, err := f.project.Regular(path.Join(f.name, name))
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	data, _ := io.ReadAll(io.LimitReader(file, maxText))
	return strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
}

// find returns what the one group of a regular expression first matches in a file.
func (f folder) find(name, expression string) string {
	if text := f.text(name); text != "" {
		if match := regexp.MustCompile(expression).FindStringSubmatch(text); match != nil {
			return match[1]
		}
	}
	return ""
}

// besideTheCode lists folders whose dependencies the project's tests do not need.
var besideTheCode = []string{
	"doc", "docs", "documentation", "example", "examples", "sample", "samples", "demo", "site", "website", "www",
	"test", "tests", "testdata", "fixtures", "e2e", "bench", "benchmark", "benchmarks", "fuzz", "scripts",
	"tools", "hack", "contrib", "packaging", "vendor", "third_party", "build", "dist", "target", "venv", "env",
}

// stacks finds each language at the top, or else in the folders just beneath, such as backend and frontend.
func (f folder) stacks() (found []stack) {
	var parts []folder
	for _, name := range f.glob("*") {
		if name[0] != '.' && isPlainPath(name) && !strings.Contains(name, "*") && f.project.IsDir(name) &&
			!slices.Contains(besideTheCode, name) {
			parts = append(parts, folder{f.project, name})
		}
	}
	var beneath []stack
	for _, language := range languages {
		if s := language(f); s.marker != "" {
			found = append(found, s.place(f))
			continue
		}
		for _, part := range parts {
			if s := language(part); s.marker != "" && !part.has(".git") {
				beneath = append(beneath, s.place(part))
			}
		}
	}
	if len(beneath) > maxParts { // a collection of projects, of which a task needs one
		return found
	}
	return append(found, beneath...)
}
