// Package image is what a launch needs to know of an OCI image. Package imagestore finds that out.
package image

import (
	"cmp"
	"strings"

	"lazaret/internal/plan"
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

	Pulled bool `json:"-"` // it has a name in a registry; not cached
}

// HostPath is the search path inside, where the image is the host's.
const HostPath = plan.Home + "/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/go/bin"

// Getenv returns a variable of the image's ENV.
func (img Image) Getenv(name string) (value string, set bool) {
	for _, entry := range img.Env {
		if rest, found := strings.CutPrefix(entry, name+"="); found {
			value, set = rest, true
		}
	}
	return value, set
}

// Path returns the image's PATH, unless override is set.
func (img Image) Path(override string) string {
	own, _ := img.Getenv("PATH")
	return cmp.Or(override, own, "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
}

// Service is what an image says about being run as a server.
type Service struct {
	Dir        string   `json:"dir,omitempty"`
	Volumes    []string `json:"volumes,omitempty"`
	Ports      []string `json:"ports,omitempty"`
	StopSignal string   `json:"stop_signal,omitempty"`
	HealthTest []string `json:"health_test,omitempty"`
}
