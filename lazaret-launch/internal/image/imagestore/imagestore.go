// Package imagestore asks Podman's storage about an image, and pulls it if it is missing.
package imagestore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/podman"
)

var errMissing = errors.New("no such image")

// Resolve describes the image called name. If it has to be pulled, that is announced on progress, where Podman also
// shows how far it is. While Podman's list of images is unchanged, the answer comes from a cache and costs no call.
func Resolve(
	ctx context.Context, tools podman.Tools, d dirs.Dirs, name string, progress io.Writer,
) (image.Image, error) {
	cache := cacheFor(tools, d, name)
	if img, ok := cache.load(); ok {
		return img, nil
	}
	asked := time.Now()
	img, err := inspect(ctx, tools, name)
	if errors.Is(err, errMissing) {
		if err := pull(ctx, tools, name, progress); err != nil {
			return image.Image{}, err
		}
		asked = time.Now()
		img, err = inspect(ctx, tools, name)
	}
	if err != nil {
		return image.Image{}, err
	}
	cache.store(img, asked)
	return img, nil
}

func inspect(ctx context.Context, tools podman.Tools, name string) (image.Image, error) {
	out, err := tools.Output(ctx, "image", "inspect", "--", name)
	if err != nil {
		if text := err.Error(); strings.Contains(text, "image not known") || strings.Contains(text, "no such image") {
			return image.Image{}, fmt.Errorf("%w: %s", errMissing, name)
		}
		return image.Image{}, fmt.Errorf("cannot look up the image %s: %w", name, err)
	}
	return parse(name, []byte(out))
}

func parse(name string, report []byte) (image.Image, error) {
	var found []struct {
		ID           string `json:"Id"`
		Architecture string
		RepoTags     []string
		Config       struct {
			Entrypoint, Cmd, Env         []string
			User, WorkingDir, StopSignal string
			Labels                       map[string]string
			Volumes, ExposedPorts        map[string]struct{}
		}
		Healthcheck struct{ Test []string }
		GraphDriver struct {
			Name string
			Data struct{ LowerDir, UpperDir string }
		}
	}
	if err := json.Unmarshal(report, &found); err != nil || len(found) != 1 || found[0].ID == "" {
		return image.Image{}, fail.New("cannot read Podman's description of the image "+name,
			"see what this prints: podman image inspect "+name)
	}
	f := found[0]
	if f.Architecture != "" && f.Architecture != runtime.GOARCH {
		return image.Image{}, fail.New(
			fmt.Sprintf("the image %s is built for %s, and gVisor runs only this machine's %s",
				name, f.Architecture, runtime.GOARCH),
			"choose another image, or run: podman pull --arch "+runtime.GOARCH+" "+name)
	}
	img := image.Image{Name: name, ID: f.ID, Entrypoint: f.Config.Entrypoint, Cmd: f.Config.Cmd, Env: f.Config.Env}
	img.Service = image.Service{
		Dir: f.Config.WorkingDir, StopSignal: f.Config.StopSignal, HealthTest: f.Healthcheck.Test,
		Volumes: slices.Sorted(maps.Keys(f.Config.Volumes)), Ports: slices.Sorted(maps.Keys(f.Config.ExposedPorts)),
	}
	img.User = f.Config.User
	img.Devcontainer = f.Config.Labels["devcontainer.metadata"]
	img.Pulled = !strings.HasPrefix(name, "localhost/") &&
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
