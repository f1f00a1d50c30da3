package runtime

import (
	"context"
	"io"
	"os"

	"lazaret/lazaret-launch/internal/crash"
	"lazaret/lazaret-launch/internal/runtime/stage"
)

// RunRouter starts a sandbox's router with channel as its descriptor 3, and returns when Podman has.
// Descriptor 4 takes its trace, should it crash.
func (t Tools) RunRouter(s *stage.Stage, sandboxID, image string, channel *os.File) error {
	c := container{sandboxID: sandboxID, name: RouterName(sandboxID), netns: s.NetNS()}
	// Podman is never interrupted: it cleans up after a failure, but not after being killed.
	cmd := t.Command(context.Background(), t.routerFlags(c, image)...)
	traces, traced, err := os.Pipe()
	if err != nil {
		return err
	}
	defer traced.Close()
	go func() {
		defer traces.Close()
		_, _ = io.Copy(&crash.Words{Program: RouterProgram}, traces)
	}()
	cmd.ExtraFiles = []*os.File{channel, traced}
	wait, err := begin(cmd, s.Start)
	if err != nil {
		return err
	}
	return wait()
}
