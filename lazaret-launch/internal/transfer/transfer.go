// Package transfer is the host's end of `lazaret-launch cp`.
package transfer

import (
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/symlinks"
	"lazaret/internal/treestream"
	"lazaret/lazaret-launch/internal/copyin"
)

// maxSaid bounds what is kept of the sandbox's complaints.
const maxSaid = 2 << 10

// Side is an operand of cp.
type Side struct {
	Sandbox string // "" for the host
	Path    string // in a sandbox it is absolute, and clean but for a last slash
}

// ParseSide reads NAME:PATH, or a path of the host.
func ParseSide(text string) Side {
	name, inside, found := strings.Cut(text, ":")
	if !found || plan.CheckName("sandbox", name) != nil {
		return Side{Path: text}
	}
	full := path.Join(plan.Workspace, inside)
	if inside == "~" || strings.HasPrefix(inside, "~/") {
		full = path.Join(plan.Home, inside[1:])
	} else if path.IsAbs(inside) {
		full = path.Clean(inside)
	}
	if strings.HasSuffix(inside, "/") && full != "/" {
		full += "/"
	}
	return Side{name, full}
}

// Head keeps the start of what is written to it.
type Head []byte

func (h *Head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxSaid-len(*h))]...)
	return len(p), nil
}

// Host reads and writes the user's files.
type Host struct {
	WasWritable func(dir string) bool // whether a sandbox could ever write there
	Tell        func(line string)
	IsHidden    func(path string, isDir bool) bool // from the sandbox that is copied to; may be nil
	Reserve     *int64                             // limits.disk_reserve, or nil for the default
}

// resolve follows a path of the user's, but through no symlink that a sandbox could have made.
func (h Host) resolve(name string) (symlinks.Route, error) {
	if !filepath.IsAbs(name) {
		here, err := syscall.Getwd() // $PWD may lead through symlinks
		if err != nil {
			return symlinks.Route{}, fmt.Errorf("cannot find the current directory: %w", err)
		}
		name = here + "/" + name
	}
	route := symlinks.Follow(name)
	for _, link := range route.Links {
		if h.WasWritable(filepath.Dir(link)) {
			return route, fail.New(
				escape.Text(link)+" is a symlink that a sandbox could have made, and leads to "+escape.Text(route.End),
				"if that is what you mean, name it instead")
		}
	}
	return route, nil
}

// openDir opens a directory by a path that holds no symlink.
func openDir(dir string) (*os.Root, error) {
	handle, err := copyin.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = handle.Close() }()
	return os.OpenRoot(fmt.Sprintf("/proc/self/fd/%d", handle.Fd()))
}

// Send writes the file or directory at source as a tree stream.
func (h Host) Send(w io.Writer, source string) error {
	route, err := h.resolve(source)
	if err != nil {
		return err
	} else if route.Err != nil {
		return fmt.Errorf("cannot read %s: %w", escape.Text(source), route.Err)
	}
	if h.isHidden(route.End, route.Info.IsDir()) {
		return fail.New(escape.Text(source)+" is hidden from the sandbox",
			"if it may have it, name it in `reveal` or take it out of `hide`, and launch again")
	}
	as := filepath.Base(source)
	if as == "." || as == ".." {
		as = filepath.Base(route.End)
	}
	stream := treestream.NewWriter(w)
	if route.Info.IsDir() {
		err = h.sendDir(stream, route.End, as)
	} else {
		err = sendFile(stream, route.End, as)
	}
	if err != nil {
		return err
	}
	return stream.Close()
}

func (h Host) isHidden(path string, isDir bool) bool {
	return h.IsHidden != nil && h.IsHidden(path, isDir)
}

func sendFile(stream treestream.Writer, source, as string) error {
	file, err := copyin.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return stream.File(as, file)
}

func (h Host) sendDir(stream treestream.Writer, source, as string) error {
	dir, err := openDir(source)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	stream.Omit = func(name string, isDir bool) bool {
		isHidden := h.isHidden(filepath.Join(source, name), isDir)
		if isHidden {
			h.Tell("left out, since it is hidden: " + escape.Text(path.Join(as, name)))
		}
		return isHidden
	}
	return stream.Tree(dir, ".", as, func(name string) {
		h.Tell("left out, since it is no regular file: " + escape.Text(name))
	})
}
