// Package hostexec is the only path by which bytes from a sandbox reach execve on the host. Only the approver links it.
package hostexec

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/symlinks"
)

// ErrNotFound stands for every reason why a name is no program, so that it says little about the host's files.
var ErrNotFound = errors.New("no such program on the host")

// Writable reports whether a sandbox can write, or could once have written, a clean absolute path with no symlinks.
type Writable func(path string) bool

// Command is the one value that is shown, recorded and run. It never changes.
type Command struct {
	program, target string
	argv            []string
	dir, path       string
	planted         string
	relative        bool
	variables       []string // added to the environment
}

// Program is the absolute path given to execve.
func (c Command) Program() string { return c.program }

// Target is Program without symlinks.
func (c Command) Target() string { return c.target }

// Argv includes the program's name as it was given.
func (c Command) Argv() []string { return slices.Clone(c.argv) }

// Dir is the working directory.
func (c Command) Dir() string { return c.dir }

// Planted names a place that a sandbox can write on the way to the program or to its interpreter, or is "".
func (c Command) Planted() string { return c.planted }

// Relative reports whether the working directory decided which program this is.
func (c Command) Relative() bool { return c.relative }

// Resolve finds argv[0] as a shell in dir would, on this process's PATH.
func Resolve(argv []string, dir string, writable Writable) (Command, error) {
	c := Command{argv: slices.Clone(argv), dir: dir, path: cmp.Or(os.Getenv("PATH"), fallbackPath)}
	f, ok := c.find(argv[0], writable)
	if !ok {
		return Command{}, ErrNotFound
	}
	// A script sees the path that it was started by, so a symlink stays unless a sandbox could point it elsewhere.
	c.program, c.target = f.path, f.target
	if f.planted != "" || slices.Contains(strings.Split(f.path, "/"), "..") {
		c.program = f.target
	}
	for depth := 0; ok && depth <= maxInterpreters; depth++ {
		c.planted, c.relative = f.planted, c.relative || f.relative
		if c.planted != "" {
			break
		}
		f, ok = c.interpreter(f.target, writable)
	}
	return c, nil
}

// ExposedPath lists the entries of PATH in which a sandbox could plant a program for c to run in its turn.
func (c Command) ExposedPath(writable Writable) []string {
	return slices.DeleteFunc(filepath.SplitList(c.path), func(entry string) bool {
		_, planted, _ := walk(entry, writable)
		return filepath.IsAbs(entry) && planted == ""
	})
}

// Unattended returns c as it runs with no human watching: in dir, and with no entry in PATH that a sandbox could fill.
func (c Command) Unattended(dir string, writable Writable) Command {
	exposed := c.ExposedPath(writable)
	kept := slices.DeleteFunc(filepath.SplitList(c.path),
		func(entry string) bool { return slices.Contains(exposed, entry) })
	c.dir = dir
	c.path = cmp.Or(strings.Join(kept, ":"), fallbackPath) // an empty PATH means the working directory
	return c
}

// With returns c with more variables, each as NAME=VALUE.
func (c Command) With(variables ...string) Command {
	c.variables = slices.Concat(c.variables, variables)
	return c
}

const fallbackPath = "/usr/local/bin:/usr/bin:/bin"

type found struct {
	path, target, planted string
	relative              bool
}

func (c Command) find(name string, writable Writable) (found, bool) {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = filepath.SplitList(c.path)
		for i, entry := range candidates {
			candidates[i] = strings.TrimSuffix(cmp.Or(entry, "."), "/") + "/" + name
		}
	}
	for _, path := range candidates {
		f := found{path: path, relative: !filepath.IsAbs(path)}
		if f.relative {
			// not Join: ".." after a symlink is not a matter of text
			f.path = c.dir + "/" + strings.TrimPrefix(path, "./")
		}
		var exists bool
		if f.target, f.planted, exists = walk(f.path, writable); exists && executable(f.target) {
			return f, true
		}
	}
	return found{}, false
}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && unix.Access(path, unix.X_OK) == nil
}

// walk follows an absolute path as the kernel does. planted is the last writable place that it passed, even if the
// path does not exist yet.
func walk(path string, writable Writable) (target, planted string, exists bool) {
	route := symlinks.Follow(path)
	if route.Err != nil || route.ThroughProc() {
		return "", route.LastPassed(writable), false
	}
	return route.End, route.LastPassed(writable), true
}

// interpreter finds the program that the #! line of a file names, looking through env.
func (c Command) interpreter(script string, writable Writable) (found, bool) {
	file, err := os.OpenFile(script, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return found{}, false
	}
	defer file.Close()
	head := make([]byte, 256) // as much as the kernel reads
	n, _ := file.Read(head)
	words := shebang(head[:n])
	if len(words) == 0 {
		return found{}, false
	}
	_, planted, _ := walk(words[0], writable)
	if planted != "" { // it need not exist yet
		return found{planted: planted}, true
	}
	if filepath.Base(words[0]) == "env" {
		if i := slices.IndexFunc(words[1:],
			func(w string) bool { return w[0] != '-' && !strings.Contains(w, "=") }); i >= 0 {
			return c.find(words[1+i], writable)
		}
	}
	return c.find(words[0], writable)
}

func shebang(head []byte) []string {
	line, _, _ := bytes.Cut(head, []byte("\n"))
	if line, ok := bytes.CutPrefix(line, []byte("#!")); ok {
		return strings.Fields(string(line))
	}
	return nil
}
