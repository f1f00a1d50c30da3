package runtime

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/network/veth"
	"lazaret/lazaret-launch/internal/pidfd"
	"lazaret/lazaret-launch/internal/runtime/limits"
	"lazaret/lazaret-launch/internal/runtime/stage"
)

// GuestSpec describes a container under gVisor. Its first process is Lazaret's init, at plan.ClientPath.
type GuestSpec struct {
	SandboxID string
	Name      string // the container's
	Hostname  string
	Image     string // an id; "" with Rootfs
	Rootfs    string // a path on the stage
	DataRoot  string // whose disk takes the changes to the root
	Docker    bool   // its root may run an engine
	ReadOnly  bool   // its root
	Offline   bool
	Ulimits   []plan.Ulimit
	Mounts    []plan.Mount
	// An overlay that sandboxes share needs a descriptor for each file that any of them caches.
	SharesLayers bool
	Peer         int // which veth it gets; see egress.Peers
}

// Guest is a container under gVisor, as Podman and the host's kernel see it.
type Guest struct {
	runsc   string
	name    string
	stage   *stage.Stage
	limits  *limits.Scope
	created chan struct{}  // closed when podman run has returned
	err     error          // of podman run
	kernel  *pidfd.Process // gVisor; nil until Hold

	dockerStore string // on the host; "" without an engine
}

// StartGuest starts Podman, and does not wait for it.
func (t Tools) StartGuest(s *stage.Stage, spec GuestSpec) (*Guest, error) {
	g := &Guest{runsc: t.Runsc, name: spec.Name, stage: s, limits: t.Limits, created: make(chan struct{})}
	scratch := filepath.Join(spec.DataRoot, ".scratch")
	if err := dirs.MakePrivate(scratch); err != nil {
		return nil, err
	}
	if err := s.Bind(scratch, g.file("scratch"), false); err != nil {
		return nil, err
	}
	link := veth.Plug
	if spec.Offline {
		link = veth.Unplugged
	}
	netns, err := link(s, spec.Peer)
	if err != nil {
		return nil, err
	}
	c := container{sandboxID: spec.SandboxID, name: spec.Name, netns: netns}
	files := guestFiles{scratch: s.Path(g.file("scratch")), pid: s.Path(g.file("pid")), id: s.Path(g.file("id"))}
	if spec.Docker {
		if files.docker, spec.Mounts, err = g.prepareDocker(scratch, spec.Mounts); err != nil {
			return nil, err
		}
	}
	// Podman is never interrupted: it cleans up after a failure, but not after being killed.
	cmd := t.Command(context.Background(), t.guestFlags(c, spec, files)...)
	t.Limits.Place(cmd)
	wait, err := begin(cmd, func(cmd *exec.Cmd) error { return s.StartAfter(cmd, t.Limits.NarrowThread) })
	if err != nil {
		return nil, err
	}
	go func() {
		g.err = wait()
		close(g.created)
	}()
	return g, nil
}

// file names one of this container's files on the stage.
func (g *Guest) file(kind string) string { return g.name + "." + kind }

// ErrEnded is what AwaitFailure returns when Podman succeeded and gVisor has ended since.
var ErrEnded = errors.New("it ended before its init connected")

// AwaitFailure returns why Podman failed, or ErrEnded. It returns nil if ctx ends first.
func (g *Guest) AwaitFailure(ctx context.Context) error {
	<-g.created
	err := g.err
	if err == nil {
		err = ErrEnded
		if kernel, missing := g.openKernel(); missing == nil {
			_ = kernel.Wait(ctx)
			kernel.Close()
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// Hold takes a handle on gVisor's process, for Kill. It is for when init has connected.
func (g *Guest) Hold() (err error) {
	g.unlinkDockerStore()
	if g.kernel, err = g.openKernel(); err == nil {
		g.limits.Track(g.kernel)
	}
	return err
}

// openKernel opens gVisor's process, by the id that conmon wrote down.
func (g *Guest) openKernel() (*pidfd.Process, error) {
	data, err := g.stage.Root().ReadFile(g.file("pid"))
	if err != nil {
		return nil, err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(data)))
	if err != nil {
		return nil, err
	}
	return pidfd.Open(pid)
}

// Kill returns once nothing in the container can run.
func (g *Guest) Kill() error {
	defer g.unlinkDockerStore()
	if g.kernel == nil { // init never got an order, and Remove deals with a start that is half done
		select {
		case <-g.created: // until then runsc may make a mount point in the project again
		case <-time.After(halfDoneWait):
		}
		return nil
	}
	g.kernel.Kill()
	ctx, cancel := context.WithTimeout(context.Background(), deathTimeout)
	defer cancel()
	if err := g.kernel.Wait(ctx); err != nil {
		return fmt.Errorf("the sandbox did not end when killed: %w", err)
	}
	return nil
}

// Traffic counts the bytes that have crossed the container's veth so far. It is 0 if unknown.
func (g *Guest) Traffic() (total int64) {
	const received, sent = 0, 8 // see proc_net(5)
	table, _ := os.ReadFile("/proc/" + strconv.Itoa(g.kernel.ID) + "/net/dev")
	for line := range strings.Lines(string(table)) {
		_, counts, _ := strings.Cut(line, ":")
		if fields := strings.Fields(counts); len(fields) > sent {
			in, _ := strconv.ParseInt(fields[received], 10, 64)
			out, _ := strconv.ParseInt(fields[sent], 10, 64)
			total += in + out
		}
	}
	return total
}

// Pause freezes every process inside.
func (g *Guest) Pause() error { return g.callRunsc("pause") }

// Resume undoes Pause.
func (g *Guest) Resume() error { return g.callRunsc("resume") }

// callRunsc goes round Podman, whose own pause needs a cgroup.
func (g *Guest) callRunsc(verb string) error {
	<-g.created
	id, err := g.stage.Root().ReadFile(g.file("id"))
	if err != nil {
		return err
	}
	stateFlag, err := runscStateFlag(g.kernel.ID)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), runscTimeout)
	defer cancel()
	out, err := exec.CommandContext(ctx, g.runsc, stateFlag, verb, strings.TrimSpace(string(id))).CombinedOutput()
	if err != nil {
		return fmt.Errorf("runsc %s: %w: %s", verb, err, out)
	}
	return nil
}

// runscStateFlag reads gVisor's command line, because where runsc keeps its state depends on how Podman called it.
func runscStateFlag(pid int) (string, error) {
	cmdline, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if err != nil {
		return "", err
	}
	for arg := range strings.SplitSeq(string(cmdline), "\x00") {
		if strings.HasPrefix(arg, "--root=") {
			return arg, nil
		}
	}
	return "", errors.New("cannot find runsc's state directory")
}
