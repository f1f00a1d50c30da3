package runtime

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/plan"
)

// dockerCapabilities come on top of root's. gVisor's process on the host gets none of them.
var dockerCapabilities = []string{
	"SYS_ADMIN", "NET_ADMIN", "NET_RAW", "MKNOD", "DAC_READ_SEARCH", "IPC_LOCK", "SYS_NICE", "SYS_RESOURCE",
}

// dockerFlags are for a sandbox with an engine, whose data goes to the directory at store.
//
// Its root can take away any of gVisor's mounts, so only those in the host's kernel guard anything. That kernel lets a
// mount point be renamed or removed from another mount namespace, so gVisor must leave that to its gofer.
func dockerFlags(store string) (runsc, own []string) {
	if store == "" {
		return nil, nil
	}
	return []string{"directfs=false", "net-raw"},
		slices.Concat(
			[]string{"--cap-add=" + strings.Join(dockerCapabilities, ",")},
			// gVisor makes this a tmpfs, and keeps its pages in a file there.
			mountHint("docker", store, "tmpfs", "container"),
			mountFlags([]plan.Mount{{Source: store, Target: plan.DockerRoot}}))
}

// prepareDocker returns the path on the stage for the engine's data, and the mounts with every mask made a real one.
func (g *Guest) prepareDocker(scratch string, mounts []plan.Mount) (store string, _ []plan.Mount, err error) {
	g.dockerStore = filepath.Join(scratch, g.name)
	err = errors.Join(os.Mkdir(g.dockerStore, 0o700), g.stage.Bind(g.dockerStore, g.file("docker"), false))
	mounts = slices.Clone(mounts)
	for i, m := range mounts {
		if m.Source == "" && err == nil {
			mounts[i], err = g.stage.EmptyDir(m.Target)
		}
	}
	return g.stage.Path(g.file("docker")), mounts, err
}

// unlinkDockerStore leaves the engine's data to end with gVisor, which holds it open.
func (g *Guest) unlinkDockerStore() {
	if g.dockerStore != "" {
		_ = os.RemoveAll(g.dockerStore) // runsc removes its file as well, when the container goes
	}
}
