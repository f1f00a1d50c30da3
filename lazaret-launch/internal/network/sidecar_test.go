package network

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/plan"
	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/dirs"
	host "lazaret/lazaret-launch/internal/podman"
	"lazaret/lazaret-launch/internal/restart"
	"lazaret/lazaret-launch/internal/runtime"
	"lazaret/policy/egress"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bench stands in for the stage and for Podman. The test plays each router, and a script each link.
type bench struct {
	t       *testing.T
	dir     string
	root    *os.Root
	routers chan *routerkeeper.RouterEnd
	changes chan restart.Change

	mu     sync.Mutex
	images []string
	files  map[string]string
	env    map[string]string
}

const (
	workingLink = "#!/bin/sh\necho >&3\nexec /bin/sleep 600\n"
	brokenLink  = "#!/bin/sh\necho out of order >&2\nexit 1\n"
	hostCA      = "-----BEGIN CERTIFICATE-----\nHOST\n-----END CERTIFICATE-----\n"
	sandboxCA   = "-----BEGIN CERTIFICATE-----\nOURS\n-----END CERTIFICATE-----\n"
)

func newBench(t *testing.T, slirp string) *bench {
	b := &bench{
		t: t, dir: t.TempDir(), routers: make(chan *routerkeeper.RouterEnd, 1), changes: make(chan restart.Change, 100),
		files: map[string]string{}, env: map[string]string{},
	}
	var err error
	b.root, err = os.OpenRoot(b.dir)
	must(t, err)
	for name, content := range map[string]string{"slirp4netns": slirp, "pasta": brokenLink, "router": "router", "ca": hostCA} {
		must(t, b.root.WriteFile(name, []byte(content), 0o700))
	}
	t.Setenv("SSL_CERT_FILE", b.Path("ca"))
	return b
}

func (b *bench) start(e plan.Egress) *Sidecar {
	s, err := start(Config{
		Egress: e, Dirs: dirs.Dirs{State: b.dir, Cache: b.Path("cache")}, Tools: runtime.Tools{Tools: host.Tools{Podman: b.Path("podman")}},
		Setenv: func(name, value string) { b.env[name] = value }, Changed: func(c restart.Change) { b.changes <- c },
	}, b.Path("router"), b, b)
	must(b.t, err)
	b.t.Cleanup(s.Close)
	return s
}

func (*bench) NetNS() string                                      { return "netns" }
func (*bench) InNetNS(func() error) error                         { return nil }
func (*bench) Start(cmd *exec.Cmd) error                          { return cmd.Start() }
func (b *bench) Root() *os.Root                                   { return b.root }
func (b *bench) Path(name string) string                          { return filepath.Join(b.dir, name) }
func (b *bench) AddEditableFile(target string, data []byte) error { return b.Share(target, data) }
func (b *bench) AddFile(target string, data []byte) error         { return b.Share(target, data) }
func (*bench) Remove(context.Context, []string, bool) error       { return nil }

func (b *bench) Share(name string, data []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.files[name] = string(data)
	return nil
}

func (*bench) Output(_ context.Context, args ...string) (string, error) {
	if args[0] == "--version" {
		return "podman version 5.4.2", nil // so pasta is tried first
	}
	return "", errors.New("no such image")
}

func (b *bench) Import(archive *os.File, image string) error {
	header, err := tar.NewReader(archive).Next()
	if err != nil || header.Name != "lazaret-router" {
		return fmt.Errorf("the archive holds %v, %w", header, err)
	}
	b.images = append(b.images, image)
	return nil
}

func (b *bench) runRouter(image string, channel *os.File) error {
	if !slices.Contains(b.images, image) {
		return errors.New("no such image")
	}
	fd, err := unix.FcntlInt(channel.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	router, err := wire.FromFile[routerkeeper.ToRouter, routerkeeper.ToKeeper](os.NewFile(uintptr(fd), ""), routerkeeper.MaxToRouter)
	b.routers <- router
	return err
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		t.Fatal("nothing came")
	}
	return value
}

// serve plays the next router until it is ready, and returns it with its set-up.
func (b *bench) serve() (*routerkeeper.RouterEnd, *routerkeeper.Setup) {
	router := receive(b.t, b.routers)
	b.t.Cleanup(func() { _ = router.Close() })
	must(b.t, router.SetDeadline(time.Now().Add(time.Minute)))
	first, err := router.Recv()
	must(b.t, err)
	ready := new(routerkeeper.Ready)
	if first.Setup.Memory == nil {
		ready.CA, ready.CAKey = []byte(sandboxCA), []byte("the CA's key")
	}
	must(b.t, router.Send(routerkeeper.ToKeeper{Ready: ready}))
	return router, first.Setup
}

func (b *bench) expect(state restart.State, part, cause string) {
	b.t.Helper()
	if c := receive(b.t, b.changes); c.State != state || c.Parts[0] != part || !strings.Contains(c.Cause.Error(), cause) {
		b.t.Fatalf("got %+v; want %v, %s, %q", c, state, part, cause)
	}
}

func TestTheSandboxGetsTrustAndPlaceholdersButNoKey(t *testing.T) {
	b := newBench(t, workingLink)
	secret := plan.Secret{Name: "KEY", Value: "the real value", Domains: []string{"api.test"}}
	s := b.start(plan.Egress{Mode: egress.Listed, Domains: []string{"@packages"}, Secrets: []plan.Secret{secret}})
	router, setup := b.serve()
	must(t, s.Ready(t.Context()))
	if setup.Secrets[0].Placeholder != b.env["KEY"] || !slices.Equal(setup.Egress.Keyed, []string{"api.test"}) {
		t.Errorf("the set-up has %+v and %+v", setup.Egress, setup.Secrets)
	}
	bundle := b.files[strings.TrimPrefix(b.env["SSL_CERT_FILE"], plan.RunDir+"/")]
	if !strings.HasPrefix(bundle, sandboxCA+hostCA) || !strings.HasPrefix(string(setup.Roots), hostCA) {
		t.Errorf("the bundle is %.200q", bundle)
	}
	if all := fmt.Sprint(b.files, b.env); strings.Contains(all, "real value") || strings.Contains(all, "CA's key") {
		t.Error("the sandbox is given a key")
	}
	upload := routerkeeper.Refusal{Reason: routerkeeper.Upload, Name: "pypi.org", Port: 443, Detail: "takes no PUT"}
	must(t, errors.Join(router.Send(routerkeeper.ToKeeper{Refused: &upload}), router.CloseWrite()))
	b.expect(restart.Down, "router", "ended")
	if lines := s.Stop(); lines[0] != "refused pypi.org:443: it is download-only, and takes no PUT" {
		t.Errorf("the closing lines are %q", lines)
	}
	if log, _ := os.ReadFile(s.Dirs.AuditLog()); !strings.Contains(string(log), `"domain":"pypi.org"`) {
		t.Errorf("the log is %s", log)
	}
}

func TestANewRouterIsToldWhatTheLastGaveOut(t *testing.T) {
	b := newBench(t, workingLink)
	s := b.start(plan.Egress{Mode: egress.Ask})
	router, _ := b.serve()
	must(t, s.Ready(t.Context()))
	link, first := s.link.Load(), egress.Synthetic.Addr().Next()
	for _, named := range []routerkeeper.Host{{Name: "a.test", Addr: first}, {Name: "b.test", Addr: first.Next()}, {Name: "c.test", Addr: first}} {
		must(t, router.Send(routerkeeper.ToKeeper{Named: &named}))
	}
	must(t, router.Send(routerkeeper.ToKeeper{Granted: "b.test"}))
	must(t, router.Close())
	b.expect(restart.Down, "router", "ended")
	router, setup := b.serve()
	b.expect(restart.Back, "router", "ended")
	want := fmt.Sprintf("the CA's key [{b.test %s} {c.test %s}] [b.test]", first.Next(), first)
	if m := setup.Memory; fmt.Sprintf("%s %v %v", m.CAKey, m.Named, m.Granted) != want || s.link.Load() != link {
		t.Errorf("its memory is %+v, or it has a new link", m)
	}

	must(t, s.Allow(egress.Domain{Name: "d.test"}))
	channel, err := s.ApproverChannel()
	must(t, errors.Join(err, channel.Close()))
	allowed, _ := router.Recv()
	if attached, files, _ := router.RecvFiles(); allowed.Allow != "d.test" || !attached.Approver || len(files) != 1 {
		t.Errorf("the router got %+v and %+v", allowed, attached)
	}

	must(t, syscall.Kill(link.pid, syscall.SIGKILL))
	b.expect(restart.Down, "link", "slirp4netns ended")
	_, setup = b.serve()
	b.expect(restart.Back, "link", "slirp4netns ended")
	if !slices.Equal(setup.Memory.Granted, []string{"b.test", "d.test"}) || s.socketHolders()[1] == link.pid {
		t.Errorf("its memory is %+v, or it has the old link", setup.Memory)
	}
}

func TestAHostileRouterIsReplacedOnlySoOftenAndLeavesNothing(t *testing.T) {
	b := newBench(t, workingLink)
	s := b.start(plan.Egress{Mode: egress.Listed})
	faults := []routerkeeper.ToKeeper{
		{Granted: "a.test"}, // nobody is asked in this mode
		{Named: &routerkeeper.Host{Name: "a.test", Addr: netip.MustParseAddr("192.0.2.1")}},
		{Named: &routerkeeper.Host{Name: "A b", Addr: egress.Synthetic.Addr().Next()}},
		{Ready: &routerkeeper.Ready{CA: []byte("another")}},
		{Refused: &routerkeeper.Refusal{Reason: "unknown", Name: "a.test"}},
		{},
	}
	for i, fault := range faults {
		router, setup := b.serve()
		if i == 0 {
			must(t, s.Ready(t.Context()))
		} else if b.expect(restart.Back, "router", ""); setup.Memory.Granted != nil || setup.Memory.Named != nil {
			t.Errorf("%+v was kept", setup.Memory)
		}
		must(t, router.Send(fault))
		b.expect(map[bool]restart.State{true: restart.Down, false: restart.Lost}[i < restart.Burst], "router", "broke off")
	}
	receive(t, s.link.Load().ended)
	if s.Allow(egress.Domain{Name: "a.test"}) == nil {
		t.Error("a name was allowed in a sandbox with no network")
	}
}

func TestALaunchFailsWithoutALink(t *testing.T) {
	b := newBench(t, brokenLink)
	err := b.start(plan.Egress{Mode: egress.Default}).Ready(t.Context())
	if err == nil || strings.Count(err.Error(), "out of order") != 2 || len(b.changes) > 0 {
		t.Errorf("got %v, and %d changes", err, len(b.changes))
	}
}

func TestTheHostsProxyIsReadAsCurlDoes(t *testing.T) {
	for value, want := range map[string]string{
		"proxy.test": "http://proxy.test:80", "socks://u:p@[::1]": "socks5://u:p@[::1]:1080", "ftp://u:secret@proxy.test": "",
	} {
		proxy, err := hostProxy(func(name string) string {
			return map[string]string{"https_proxy": value, "HTTPS_PROXY": "ignored.test"}[name]
		})
		if proxy.HTTPS != want || (err != nil) != (want == "") || strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%q gives %+v, %v", value, proxy, err)
		}
	}
}
