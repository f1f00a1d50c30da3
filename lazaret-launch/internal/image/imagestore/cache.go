package imagestore

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"lazaret/internal/atomicfile"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/podman"
	"lazaret/lazaret-launch/internal/stamp"
)

// The format's version is in the file's name, so another release finds no entry rather than a strange one.
const cacheFormat = "image-v2"

// clockSlack covers file times, which trail the clock by up to a tick.
const clockSlack = 20 * time.Millisecond

type cache struct {
	path    string
	storage string // stands for everything that decides which storage Podman uses
}

type entry struct {
	Storage string      `json:"storage"`
	List    string      `json:"list"` // the stamp of Podman's list of images, which each pull, tag and rmi replaces
	Image   image.Image `json:"image"`
}

func cacheFor(tools podman.Tools, d dirs.Dirs, name string) cache {
	chosen := os.Getenv("CONTAINERS_STORAGE_CONF")
	return cache{
		path: filepath.Join(d.Cache, fmt.Sprintf("%s-%x.json", cacheFormat, sha256.Sum256([]byte(name)))),
		storage: fmt.Sprint(os.Getuid(), d.Data, os.Getenv("STORAGE_DRIVER"), stamp.Of(tools.Podman, chosen,
			filepath.Join(d.Config, "../containers/storage.conf"),
			"/etc/containers/storage.conf", "/usr/share/containers/storage.conf")),
	}
}

// ListFile is Podman's list of images, in the storage that holds the layers of img.
func ListFile(img image.Image) string {
	return filepath.Join(img.Layers[0], "../../../overlay-images/images.json")
}

func (c cache) load() (image.Image, bool) {
	var e entry
	data, err := os.ReadFile(c.path)
	if err != nil || json.Unmarshal(data, &e) != nil || len(e.Image.Layers) == 0 {
		return image.Image{}, false
	}
	return e.Image, e.Storage == c.storage && e.List == stamp.Of(ListFile(e.Image))
}

// store keeps img unless the list may have changed since Podman was asked. A failure only costs the next launch a call.
func (c cache) store(img image.Image, asked time.Time) {
	if len(img.Layers) == 0 {
		return
	}
	e := entry{Storage: c.storage, List: stamp.Of(ListFile(img)), Image: img}
	if info, err := os.Stat(ListFile(img)); err != nil || info.ModTime().After(asked.Add(-clockSlack)) {
		return
	}
	if data, err := json.Marshal(e); err == nil && os.MkdirAll(filepath.Dir(c.path), 0o700) == nil {
		_ = atomicfile.Write(c.path, data, 0o600)
	}
}
