package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/atomicfile"
	"lazaret/internal/fail"
	"lazaret/internal/inotify"
	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/stamp"
	"lazaret/policy/egress"
)

// A link turns the packets on the namespace's tap interface into sockets of the host. It is told to map no address
// to the host and to forward no port, and it leaves the interface for the router to set up.
type link struct {
	name string
	// prepare returns its arguments, and a file that becomes readable when the interface exists.
	prepare func(s *Sidecar, cmd *exec.Cmd) (signal *os.File, err error)
}

var (
	slirp = link{"slirp4netns", (*Sidecar).prepareSlirp}
	pasta = link{"pasta", (*Sidecar).preparePasta}
)

func (s *Sidecar) prepareSlirp(cmd *exec.Cmd) (*os.File, error) {
	signal, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.Args = append(cmd.Args, "--ready-fd=3", "--disable-host-loopback", "--disable-dns",
		"--enable-sandbox", "--enable-seccomp",
		"--mtu="+strconv.Itoa(routerkeeper.MTU), "--cidr="+egress.Guest4.Masked().String())
	if s.setup.IPv6 {
		cmd.Args = append(cmd.Args, "--enable-ipv6")
	}
	cmd.Args = append(cmd.Args, "--netns-type=path", s.place.NetNS(), routerkeeper.Interface)
	return signal, nil
}

// preparePasta watches the pid file, which is all that pasta in the foreground offers as a sign of being ready.
func (s *Sidecar) preparePasta(cmd *exec.Cmd) (*os.File, error) {
	const pidFile = "pasta.pid"
	file, err := s.place.Root().Create(pidFile)
	if err != nil {
		return nil, err
	}
	defer wire.CloseAll(file)
	cmd.Args = append(cmd.Args, "--foreground", "--quiet", "--pid", s.place.Path(pidFile),
		"--runas", "0", // any other user would lose the parent-death signal
		"--netns", s.place.NetNS(), "--netns-only", "--no-netns-quit", "--ns-ifname", routerkeeper.Interface,
		"--no-map-gw", "--tcp-ports", "none", "--udp-ports", "none", "--tcp-ns", "none", "--udp-ns", "none",
		"--no-dhcp", "--no-dhcpv6", "--no-ra", "--mtu", strconv.Itoa(routerkeeper.MTU),
		"--address", egress.Guest4.Addr().String(), "--netmask", strconv.Itoa(egress.Guest4.Bits()),
		"--gateway", egress.Gateway4.String())
	if s.setup.IPv6 {
		cmd.Args = append(cmd.Args, "--address", egress.Guest6.Addr().String(), "--gateway", egress.Gateway6.String())
	} else {
		cmd.Args = append(cmd.Args, "--ipv4-only")
	}
	events, err := inotify.New()
	if err != nil {
		return nil, err
	}
	// Opened again for reading only: the last close of the file above would look like pasta's.
	reader, err := s.place.Root().Open(pidFile)
	if err == nil {
		defer wire.CloseAll(reader)
		wire.CloseAll(file)
		_, err = events.AddOpen(reader.Fd(), unix.IN_CLOSE_WRITE)
	}
	if err != nil {
		events.Close()
		return nil, err
	}
	return events.File(), nil
}

// runningLink is a link's process.
type runningLink struct {
	pid   int           // 0 for a sandbox that has no link
	ended chan struct{} // closed once cause is set
	cause error
}

func (l *runningLink) hasEnded() bool {
	select {
	case <-l.ended:
		return true
	default:
		return false
	}
}

// ensureLink returns when the interface exists. Only the supervisor calls it.
func (s *Sidecar) ensureLink() (*runningLink, error) {
	if s.Egress.Mode == egress.None {
		return new(runningLink), nil
	}
	if last := s.link.Load(); last != nil && !last.hasEnded() {
		return last, nil
	} else if last != nil {
		s.abortConnections()
	}
	links := slices.DeleteFunc([]link{slirp, pasta}, func(l link) bool { return s.findLink(l) == "" })
	if len(links) == 0 {
		return nil, fail.New("neither slirp4netns nor pasta is installed", "run: lazaret-launch doctor")
	}
	if len(links) > 1 && s.podmanPrefersPasta() {
		slices.Reverse(links)
	}
	var failures []error
	for _, l := range links {
		running, err := s.startLink(l)
		if err == nil {
			s.link.Store(running)
			return running, nil
		}
		failures = append(failures, fmt.Errorf("%s did not start: %w", l.name, err))
	}
	if s.findLink(slirp) == "" {
		return nil, fail.Hint(errors.Join(failures...),
			"install slirp4netns; AppArmor and SELinux can keep pasta out of a sandbox's namespace")
	}
	return nil, fail.Hint(errors.Join(failures...), "run: lazaret-launch doctor")
}

func (s *Sidecar) findLink(l link) string { return FindLink(s.Tools.Podman, l.name) }

// FindLink returns the path of slirp4netns or pasta, or "". It looks beside Podman, on PATH, and where Podman's own
// packages put it.
func FindLink(podmanPath, name string) string {
	besidePodman := filepath.Join(filepath.Dir(podmanPath), name)
	for _, candidate := range []string{besidePodman, name, "/usr/libexec/podman/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	return ""
}

// podmanPrefersPasta follows Podman's default, which is what the distribution has tested. It asks each Podman once.
func (s *Sidecar) podmanPrefersPasta() bool {
	const firstWithPasta = 5
	cache, key := filepath.Join(s.Dirs.Cache, "podman-version.1"), stamp.Of(s.Tools.Podman)+"\n"
	data, _ := os.ReadFile(cache)
	text, known := strings.CutPrefix(string(data), key)
	if !known {
		var err error
		if text, err = s.podman.Output(s.ctx, "--version"); err == nil && os.MkdirAll(s.Dirs.Cache, 0o700) == nil {
			_ = atomicfile.Write(cache, []byte(key+text), 0o600) // the next launch asks again
		}
	}
	var major int
	_, _ = fmt.Sscanf(text, "podman version %d", &major)
	return major >= firstWithPasta
}

// startLink returns when the interface exists.
func (s *Sidecar) startLink(l link) (*runningLink, error) {
	ctx, kill := context.WithCancel(s.ctx)
	cmd := exec.CommandContext(ctx, s.findLink(l))
	output := new(lastOutput)
	cmd.Stderr, cmd.WaitDelay, cmd.Env = output, time.Second, []string{}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	signal, err := l.prepare(s, cmd)
	if err == nil {
		// Closing an inotify descriptor waits for a grace period of the kernel's.
		defer func() { go wire.CloseAll(signal) }()
		err = s.place.Start(cmd)
		wire.CloseAll(cmd.ExtraFiles...)
	}
	if err != nil {
		kill()
		return nil, err
	}
	// Each connection takes a descriptor, and slirp4netns keeps the soft limit that it is given, often 1024.
	var files unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &files) == nil {
		_ = unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: files.Max, Max: files.Max}, nil)
	}
	running := &runningLink{pid: cmd.Process.Pid, ended: make(chan struct{})}
	var how string
	_ = signal.SetReadDeadline(time.Now().Add(linkTimeout))
	s.jobs.Go(func() {
		defer kill()
		_ = cmd.Wait()
		_ = signal.SetReadDeadline(time.Now())
		how = strings.TrimSuffix(cmd.ProcessState.String()+": "+output.String(), ": ")
		running.cause = fmt.Errorf("%s ended: %s", l.name, how)
		close(running.ended)
	})
	if _, err = signal.Read(make([]byte, unix.SizeofInotifyEvent)); err == nil && s.interfaceExists() {
		return running, nil
	}
	if err == nil || errors.Is(err, io.EOF) { // it is on its way out: let it say why
		defer time.AfterFunc(time.Second, kill).Stop()
	} else {
		kill()
	}
	<-running.ended
	return nil, errors.New(how)
}

// interfaceExists guards against a pid file that was closed because pasta gave up.
func (s *Sidecar) interfaceExists() bool {
	return s.place.InNetNS(func() error {
		_, err := net.InterfaceByName(routerkeeper.Interface)
		return err
	}) == nil
}

// lastOutput keeps the end of what a link prints, which the sandbox's packets can make it do without end.
type lastOutput struct{ text []byte }

func (o *lastOutput) Write(p []byte) (int, error) {
	o.text = append(o.text, p...)
	o.text = slices.Delete(o.text, 0, max(len(o.text)-maxLinkOutput, 0))
	return len(p), nil
}

// String returns the last two lines.
func (o *lastOutput) String() string {
	lines := strings.Split(strings.TrimSpace(string(o.text)), "\n")
	return strings.Join(lines[max(len(lines)-2, 0):], "; ")
}
