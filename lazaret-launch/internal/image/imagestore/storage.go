package imagestore

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/podman"
)

// ID returns the id of a local image, or "" if there is none of that name.
func ID(ctx context.Context, tools podman.Tools, name string) (string, error) {
	img, err := inspect(ctx, tools, name)
	if errors.Is(err, errMissing) {
		return "", nil
	}
	return img.ID, err
}

// Refresh pulls an image that Podman has again, unless it is a local one. If that fails, the older one stays.
func Refresh(ctx context.Context, tools podman.Tools, name string, progress io.Writer) {
	img, err := inspect(ctx, tools, name)
	if err != nil || !img.Pulled {
		return
	}
	if pull(ctx, tools, name, progress) != nil {
		fail.Say(progress, "lazaret-launch", "warning: going on with the "+name+" that is here")
	}
}

// AsDockerNames returns the name to use for an image that a file written for Docker names. There a name without a
// registry is one on Docker Hub, unless a local image has it.
func AsDockerNames(ctx context.Context, tools podman.Tools, d dirs.Dirs, name string) string {
	full := onDockerHub(name)
	if full == name || Known(tools, d, name) {
		return name
	}
	if !Known(tools, d, full) {
		if img, err := inspect(ctx, tools, name); err == nil && !img.Pulled {
			return name
		}
	}
	return full
}

func onDockerHub(name string) string {
	first, _, hasSlash := strings.Cut(name, "/")
	switch {
	case !hasSlash:
		return "docker.io/library/" + name
	case first == "localhost" || strings.ContainsAny(first, ".:"):
		return name
	}
	return "docker.io/" + name
}

// Discard removes an image that a build has replaced, or each update would leave hundreds of megabytes behind.
// One that still has a name, or a container, stays.
func Discard(ctx context.Context, tools podman.Tools, id string) {
	if id == "" {
		return
	}
	if names, err := tools.Output(ctx, "image", "inspect", "--format={{len .RepoTags}}", id); err == nil &&
		names == "0" {
		_, _ = tools.Output(ctx, "rmi", id)
	}
}

// DiscardOtherTags removes the other images of kept's repository, but for the newest few whose tag is a digest as
// long as kept's. A failure costs only disk.
func DiscardOtherTags(ctx context.Context, tools podman.Tools, kept string, few int) {
	repository := kept[:strings.LastIndexByte(kept, ':')]
	list, _ := tools.Output(ctx, "images", "--sort=created", "--format={{.Repository}}:{{.Tag}}", repository)
	var others []string
	for _, name := range strings.Fields(list) {
		switch {
		case name == kept || !strings.HasPrefix(name, repository+":"):
		case len(name) == len(kept) && few > 0:
			few--
		default:
			others = append(others, name)
		}
	}
	if len(others) > 0 {
		_, _ = tools.Output(ctx, append([]string{"rmi"}, others...)...)
	}
}

// HasPrograms reports whether some layer has each of the programs on the image's PATH, outside the home directory.
func HasPrograms(img image.Image, programs []string) bool {
	return !slices.ContainsFunc(programs, func(program string) bool { return !hasProgram(img, program) })
}

func hasProgram(img image.Image, program string) bool {
	for _, dir := range filepath.SplitList(img.Path("")) {
		for _, layer := range img.Layers {
			if !strings.HasPrefix(dir, plan.Home+"/") && hasFile(layer, filepath.Join(".", dir, program)) {
				return true
			}
		}
	}
	return false
}

// hasFile follows no symlink out of the layer, and takes a whiteout for no file.
func hasFile(layer, name string) bool {
	root, err := os.OpenRoot(layer)
	if err != nil {
		return false
	}
	defer func() { _ = root.Close() }()
	info, err := root.Lstat(name)
	return err == nil && (info.Mode().IsRegular() || info.Mode().Type() == fs.ModeSymlink)
}
