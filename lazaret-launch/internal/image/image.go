// Package image finds out what a launch needs to know of an OCI image, and pulls it if it is missing.
package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/podman"
)

// Image describes an image in Podman's storage. The zero Image stands for image = "host".
type Image struct {
	Name       string   `json:"name"` // as configured
	ID         string   `json:"id"`   // give this to podman run: the name may move to another image meanwhile
	Entrypoint []string `json:"entrypoint"`
	Cmd        []string `json:"cmd"`
	Env        []string `json:"env"`
	// Layers holds the directory of each layer, top first. It is empty unless the storage driver is overlay.
	Layers []string `json:"layers"`

	User         string `json:"user,omitempty"`
	Devcontainer string `json:"devcontainer,omitempty"` // the label in which an image keeps settings for dev containers

	Service Service `json:"service,omitzero"`

	pulled bool // it has a name in a registry; not cached
}

var errMissing = errors.New("no such image")

// Resolve describes the image called name. If it has to be pulled, that is announced on progress, where Podman also
// shows how far it is. While Podman's list of images is unchanged, the answer comes from a cache and costs no call.
func Resolve(ctx context.Context, tools podman.Tools, d dirs.Dirs, name string, progress io.Writer) (Image, error) {
	cache := cacheFor(tools, d, name)
	if img, ok := cache.load(); ok {
		return img, nil
	}
	asked := time.Now()
	img, err := inspect(ctx, tools, name)
	if errors.Is(err, errMissing) {
		if err := pull(ctx, tools, name, progress); err != nil {
			return Image{}, err
		}
		asked = time.Now()
		img, err = inspect(ctx, tools, name)
	}
	if err != nil {
		return Image{}, err
	}
	cache.store(img, asked)
	return img, nil
}

func inspect(ctx context.Context, tools podman.Tools, name string) (Image, error) {
	out, err := tools.Output(ctx, "image", "inspect", "--", name)
	if err != nil {
		if text := err.Error(); strings.Contains(text, "image not known") || strings.Contains(text, "no such image") {
			return Image{}, fmt.Errorf("%w: %s", errMissing, name)
		}
		return Image{}, fmt.Errorf("cannot look up the image %s: %w", name, err)
	}
	return parse(name, []byte(out))
}

func parse(name string, report []byte) (Image, error) {
	var found []struct {
		ID           string `json:"Id"`
		Architecture string
		RepoTags     []string
		Config       struct {
			Entrypoint, Cmd, Env []string
			User                 string
			Labels               map[string]string
		}
		GraphDriver struct {
			Name string
			Data struct{ LowerDir, UpperDir string }
		}
	}
	if err := json.Unmarshal(report, &found); err != nil || len(found) != 1 || found[0].ID == "" {
		return Image{}, fail.New("cannot read Podman's description of the image "+name,
			"see what this prints: podman image inspect "+name)
	}
	f := found[0]
	if f.Architecture != "" && f.Architecture != goruntime.GOARCH {
		return Image{}, fail.New(
			fmt.Sprintf("the image %s is built for %s, and gVisor runs only this machine's %s",
				name, f.Architecture, goruntime.GOARCH),
			"choose another image, or run: podman pull --arch "+goruntime.GOARCH+" "+name)
	}
	img := Image{Name: name, ID: f.ID, Entrypoint: f.Config.Entrypoint, Cmd: f.Config.Cmd, Env: f.Config.Env}
	img.Service = parseService(report)
	img.User = f.Config.User
	img.Devcontainer = f.Config.Labels["devcontainer.metadata"]
	img.pulled = !strings.HasPrefix(name, "localhost/") &&
		slices.ContainsFunc(f.RepoTags, func(tag string) bool { return !strings.HasPrefix(tag, "localhost/") })
	if data := f.GraphDriver.Data; f.GraphDriver.Name == "overlay" && data.UpperDir != "" {
		img.Layers = plainLayers(strings.Split(strings.TrimSuffix(data.UpperDir+":"+data.LowerDir, ":"), ":"))
	}
	return img, nil
}

// plainLayers returns layers if each is an ordinary tree of files, which a composefs layer is not.
func plainLayers(layers []string) []string {
	for _, layer := range layers {
		if _, err := os.Stat(filepath.Join(layer, "../composefs-data")); err == nil || !filepath.IsAbs(layer) {
			return nil
		}
	}
	return layers
}

func pull(ctx context.Context, tools podman.Tools, name string, progress io.Writer) error {
	if strings.HasPrefix(name, "localhost/") {
		return fail.New("the image "+name+" is not in Podman's storage",
			"build or import it, or correct the name; to list the images, run: podman images")
	}
	fail.Say(progress, "lazaret-launch", "pulling "+name)
	cmd := tools.Command(ctx, "pull", "--", name)
	cmd.Stderr = progress // Podman draws bars only if this is a terminal
	if err := cmd.Run(); err != nil {
		return fail.New("cannot pull the image "+name,
			"check the name, which should start with its registry, and the network; "+
				"a private registry needs: podman login")
	}
	return nil
}

// Known reports whether the cache alone shows that Podman has the image. If not, Podman may still have it.
func Known(tools podman.Tools, d dirs.Dirs, name string) bool {
	_, ok := cacheFor(tools, d, name).load()
	return ok
}

// HostPath is the search path inside, where the image is the host's.
const HostPath = plan.Home + "/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/go/bin"
