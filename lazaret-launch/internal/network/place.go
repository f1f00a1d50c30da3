package network

import (
	"context"
	"os"
	"os/exec"

	"lazaret/lazaret-launch/internal/runtime"
	"lazaret/lazaret-launch/internal/runtime/stage"
)

// place is what the network needs of a stage.Stage: its namespaces, and the files that the sandbox sees.
type place interface {
	NetNS() string
	InNetNS(job func() error) error
	Start(*exec.Cmd) error
	Root() *os.Root
	Path(name string) string
	AddFile(target string, data []byte) error
	AddEditableFile(target string, data []byte) error
	Share(name string, data []byte) error
}

// podman is what the network needs of runtime.Tools.
type podman interface {
	Output(ctx context.Context, args ...string) (string, error)
	Import(archive *os.File, image string) error
	Remove(ctx context.Context, names []string, ended bool) error
	runRouter(image string, channel *os.File) error
}

// realPodman runs the router of the sandbox that a Config describes.
type realPodman struct {
	runtime.Tools
	stage     *stage.Stage
	sandboxID string
}

func (p realPodman) runRouter(image string, channel *os.File) error {
	return p.RunRouter(p.stage, p.sandboxID, image, channel)
}
