package runtime

import (
	"fmt"
	"slices"
	"strings"

	"lazaret/internal/plan"
	"lazaret/internal/proto/routerkeeper"
)

// Label marks every container that Lazaret starts. Its value is the sandbox's id.
const Label = "lazaret.sandbox"

// SandboxName is the container of the sandbox with this id.
func SandboxName(id string) string { return "lazaret-" + id }

// RouterName is its router's container.
func RouterName(id string) string { return SandboxName(id) + "-router" }

// ServiceName is the container of one of its services.
func ServiceName(id, service string) string { return SandboxName(id) + "-service-" + service }

// RouterProgram is the only file in the router's image.
const RouterProgram = "lazaret-router"

// capabilities are root's inside gVisor: what package managers and debuggers need. They give nothing on the host.
var capabilities = []string{
	"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID",
	"SYS_CHROOT", "AUDIT_WRITE", "SYS_PTRACE",
}

// networkFlags give gVisor its own stack, on a veth to the router. By default it hands each packet on to another
// thread, in either direction, which slows a download.
var networkFlags = []string{"network=sandbox", "qdisc=none", "network-processors-per-channel=1"}

// container is what every kind of container has.
type container struct {
	sandboxID string
	name      string
	netns     string // a path
}

// runFlags starts a detached container that removes itself, with nothing of the host's environment or of the habits
// in the user's containers.conf.
func (t Tools) runFlags(program string, c container) []string {
	return append([]string{
		"--runtime", program, "--cgroup-manager=cgroupfs", "--default-mounts-file=/dev/null",
		"run", "--detach", "--rm", "--pull=never", "--log-driver=none", "--http-proxy=false", "--image-volume=ignore",
		"--name", c.name, "--label", Label + "=" + c.sandboxID, "--network", "ns:" + c.netns,
		"--no-hosts", "--dns=none", "--no-healthcheck", "--systemd=false", "--init=false", "--env-host=false",
		"--userns=host", "--pid=private", "--uts=private", "--cap-drop=all",
		// Or, as root, gVisor would follow conmon out of any limit set on the launcher.
		"--cgroups=no-conmon",
		// runsc refuses an SELinux label, and SELinux would take the router's inherited socket away.
		"--security-opt=label=disable",
	}, t.Ulimits()...)
}

// routerFlags runs the router under runc, since it programs the host kernel's rules.
func (t Tools) routerFlags(c container, image string) []string {
	flags := t.runFlags(t.Runc, c)
	if scope := t.Limits.Cgroup(); scope != "" && t.Root { // rootless, runc stays in the scope unasked
		flags = append(flags, "--cgroup-parent="+scope)
	}
	return append(flags,
		"--preserve-fds=2", fmt.Sprintf("--user=%d:%[1]d", routerkeeper.UID), "--passwd=false",
		"--cap-add=NET_ADMIN", "--security-opt=no-new-privileges",
		"--read-only", "--read-only-tmpfs=false", "--ipc=none",
		// The router loads a far shorter list before it reads from the sandbox,
		// and compiling Podman's costs every launch.
		"--security-opt=seccomp=unconfined",
		"--entrypoint", "/"+RouterProgram, image, "serve")
}

// guestFiles are the paths on the stage that one gVisor container uses.
type guestFiles struct {
	scratch string // gVisor keeps changes to the root in an unlinked file here, rather than in memory
	pid, id string // Podman writes these
	docker  string // for an engine's data; "" if it has none
}

// guestFlags runs a container under gVisor.
func (t Tools) guestFlags(c container, spec GuestSpec, files guestFiles) []string {
	runsc := []string{
		"ignore-cgroups", // rootless, runsc may not make one
		"host-uds=open",  // for the sockets under /run/lazaret
		"overlay2=root:dir=" + files.scratch,
		"allow-suid", // the owner is a user inside gVisor, not one of the host
	}
	own := []string{
		"--pidfile", files.pid, "--cidfile", files.id, "--hostname", spec.Hostname,
		// In place of Podman's 64 MB on the host: gVisor's own is faster, and may grow to half of the memory.
		"--ipc=none", "--mount=type=tmpfs,notmpcopyup,tmpfs-mode=1777,dst=/dev/shm",
		"--workdir=/", "--entrypoint", plan.ClientPath,
		"--user=0:0", "--cap-add=" + strings.Join(capabilities, ","),
		"--env=HOME=" + plan.Home, // or runsc reads it from /etc/passwd, which may be a persisted FIFO
	}
	if spec.ReadOnly {
		own = append(own, "--read-only", "--read-only-tmpfs=false")
	}
	for _, limit := range spec.Ulimits {
		own = append(own, fmt.Sprintf("--ulimit=%s=%d:%d", limit.Name, limit.Soft, limit.Hard))
	}
	runscForDocker, ownForDocker := dockerFlags(files.docker)
	root := []string{spec.Image}
	if spec.Image == "" {
		root = []string{"--rootfs", spec.Rootfs}
	}
	caching, hints := cacheFlags(spec, descriptorLimit())
	return slices.Concat(
		prefixed("--runtime-flag=", slices.Concat(runsc, networkFlags, runscForDocker, caching)),
		t.withProcessLimit(t.runFlags(t.Runsc, c)),
		own,
		ownForDocker,
		hints,
		mountFlags(spec.Mounts),
		root,
		[]string{"__init"},
	)
}

func prefixed(prefix string, words []string) []string {
	var all []string
	for _, word := range words {
		all = append(all, prefix+word)
	}
	return all
}

// withProcessLimit has gVisor refuse a fork, as Linux would, well before the cgroup refuses gVisor a thread.
func (t Tools) withProcessLimit(flags []string) []string {
	const flag = "--ulimit=nproc="
	most := t.Limits.Processes()
	if most == 0 {
		return flags
	}
	flags = slices.DeleteFunc(flags, func(other string) bool { return strings.HasPrefix(other, flag) })
	return append(flags, fmt.Sprintf("%s%d:%d", flag, most, most+initReserve))
}
