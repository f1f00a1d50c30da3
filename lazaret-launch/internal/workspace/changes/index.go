package changes

import (
	"context"
	"strconv"
	"strings"

	"lazaret/lazaret-launch/internal/workspace/filetree"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// Indexed is an entry of an index, with what git noted of the file when it last compared the two.
type Indexed struct {
	Entry
	Skipped bool // outside a sparse checkout, or marked by the user

	changed, modified int64
	inode, size       uint32
	settled           bool // the file is older than the index, so a later write would show in its times
}

// Vouches reports whether the file is untouched since git found that it matches the entry.
func (i Indexed) Vouches(file filetree.Stamp) bool {
	return i.settled && i.changed == file.Changed && i.modified == file.Modified &&
		i.inode == uint32(file.Inode) && i.size == uint32(file.Size)
}

// MaxNamed is where it becomes quicker for git to deal with every file than to match each against names.
const MaxNamed = 50

// ReadIndex lists an index that no sandbox has written, by path. Given paths, it may leave the others out.
func ReadIndex(ctx context.Context, git hostgit.Git, file string, paths ...string) (map[string]Indexed, error) {
	args := []string{"ls-files", "-z", "--stage", "--debug", "-t", "--"}
	if len(paths) <= MaxNamed {
		args = append(args, paths...)
	}
	written, _ := filetree.StatPath(file) // without an index there are no entries
	output, err := git.Index(file).Env("GIT_LITERAL_PATHSPECS=1").Run(ctx, args...)
	const usualLength = 180
	index := make(map[string]Indexed, len(output)/usualLength)
	for output != "" {
		var line string
		line, output, _ = strings.Cut(output, "\x00")
		about, name, _ := strings.Cut(line, "\t")
		fields := strings.Fields(about) // tag, mode, id, stage
		if len(fields) != 4 {
			break
		}
		entry := Indexed{Entry: Entry{fields[1], fields[2]}, Skipped: fields[0] == "S"}
		output = entry.readDetails(output)
		entry.settled = entry.changed < written.Modified && entry.modified < written.Modified
		if fields[3] != "0" {
			entry = Indexed{Entry: Entry{Mode: Unmerged}}
		}
		index[name] = entry
	}
	return index, err
}

// readDetails takes the indented lines of --debug, and returns the rest. Should git ever print them differently,
// the entry vouches for nothing, and the file is read.
func (i *Indexed) readDetails(output string) string {
	for strings.HasPrefix(output, "  ") {
		var line string
		line, output, _ = strings.Cut(output[2:], "\n")
		switch label, value, _ := strings.Cut(line, ": "); label {
		case "ctime":
			i.changed = parseTime(value)
		case "mtime":
			i.modified = parseTime(value)
		case "dev":
			i.inode = uint32(parseNumber(value[strings.LastIndexByte(value, ' ')+1:]))
		case "size":
			size, _, _ := strings.Cut(value, "\t")
			i.size = uint32(parseNumber(size))
		}
	}
	return output
}

func parseTime(text string) int64 {
	seconds, nanoseconds, _ := strings.Cut(text, ":")
	return parseNumber(seconds)*1e9 + parseNumber(nanoseconds)
}

func parseNumber(text string) int64 {
	number, _ := strconv.ParseInt(text, 10, 64) // 0 matches no file
	return number
}

// IndexInfo is what `git update-index -z --index-info` reads to make the changes. Removals come first, since a file
// may take a directory's place.
func IndexInfo(list []Change) string {
	var removals, additions strings.Builder
	for _, c := range list {
		lines := &additions
		if c.New.Mode == Absent {
			lines = &removals
		}
		lines.WriteString(c.New.Mode + " " + c.New.ID + "\t" + c.Path + "\x00")
	}
	return removals.String() + additions.String()
}
