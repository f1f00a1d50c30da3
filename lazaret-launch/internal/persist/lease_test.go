package persist

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/policy/layers"
	"lazaret/policy/subpath"
)

func newImage(t *testing.T, name, id string, files map[string]string) image.Image {
	return image.Image{Name: name, ID: id, Layers: []string{tree(t, t.TempDir(), files)}}
}

// request is for a sandbox with a home and a system directory, in the project "p".
func request(t *testing.T, p Profile, name string) Request {
	return Request{
		ID: name + "-id", Name: name, Dirs: []string{"/root", "/opt"}, Image: newImage(t, "usual", "one", nil),
		ProjectKey: "p", Own: own.Of(p.DataRoot, "p", name),
	}
}

func acquire(t *testing.T, p Profile, r Request) *Lease {
	t.Helper()
	lease, err := p.Acquire(t.Context(), r)
	must(t, err)
	t.Cleanup(func() { end(t, lease) })
	return lease
}

func end(t *testing.T, lease *Lease) {
	lease.Release()
	must(t, lease.profile.Reap(context.Background()))
}

func refused(t *testing.T, p Profile, r Request, texts ...string) {
	t.Helper()
	_, err := p.Acquire(t.Context(), r)
	must(t, p.Reap(t.Context()))
	says(t, err, texts...)
}

func says(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error()+fail.HintOf(err), text) {
			t.Errorf("want an error with %q, have %v", text, err)
		}
	}
}

// inside returns the host's path of a path in the sandbox.
func inside(lease *Lease, file string) (path string) {
	mounts := slices.SortedFunc(slices.Values(lease.Mounts), func(a, b plan.Mount) int { return len(a.Target) - len(b.Target) })
	for _, m := range mounts {
		if name, ok := subpath.Relative(file, m.Target); ok {
			path = filepath.Join(m.Source, name)
		}
	}
	return path
}

func write(t *testing.T, lease *Lease, file, text string) {
	t.Helper()
	tree(t, "/", map[string]string{inside(lease, file): text})
}

func sees(t *testing.T, lease *Lease, file, want string) {
	t.Helper()
	if got, _ := os.ReadFile(inside(lease, file)); string(got) != want {
		t.Errorf("%s has %q in %s, not %q", lease.request.Name, got, file, want)
	}
}

func TestTheLastSandboxOutUnmounts(t *testing.T) {
	p := newProfile(t)
	first, second := acquire(t, p, request(t, p, "first")), acquire(t, p, request(t, p, "second"))
	write(t, first, "/root/login", "token")
	end(t, first)
	sees(t, second, "/root/login", "token")
	says(t, p.Idle(""), "in use by second", "lazaret-launch stop second")
	end(t, second)
	if home := p.layer("", "/root"); home.mounted() || len(p.mountedLayers()) > 0 {
		t.Error("a layer is still mounted")
	}
	sees(t, acquire(t, p, request(t, p, "third")), "/root/login", "token")
}

func TestWhoSharesALayer(t *testing.T) {
	p := newProfile(t)
	usual := acquire(t, p, request(t, p, "usual"))
	write(t, usual, "/root/login", "token")
	write(t, usual, "/opt/tool", "tool")
	for name, c := range map[string]struct {
		change      func(*Request)
		login, tool string
	}{
		"same":    {func(*Request) {}, "token", "tool"},
		"scoped":  {func(r *Request) { r.ProjectScope, r.ProjectKey = true, "q" }, "", ""},
		"project": {func(r *Request) { r.ProjectImage, r.Image.ID = true, "two" }, "token", ""},
		"named":   {func(r *Request) { r.Image.Name, r.Image.ID = "other", "three" }, "token", ""},
	} {
		r := request(t, p, name)
		c.change(&r)
		lease := acquire(t, p, r)
		sees(t, lease, "/root/login", c.login)
		sees(t, lease, "/opt/tool", c.tool)
		end(t, lease)
	}
	rebuilt := request(t, p, "rebuilt")
	rebuilt.Image.ID = "two"
	refused(t, p, rebuilt, "the image has changed", "stop usual")

	// A sandbox with system layers of its own does not hold up an update of the profile's.
	aside := request(t, p, "aside")
	aside.ProjectImage, aside.Image.ID = true, "two"
	acquire(t, p, aside)
	end(t, usual)
	sees(t, acquire(t, p, rebuilt), "/opt/tool", "tool")
}

func TestAnImagesToolsInTheHomeAreFound(t *testing.T) {
	img := newImage(t, "", "", map[string]string{
		"root/.bashrc": "", "root/.cargo/bin/cargo": "", "root/.local/bin/uv": "", "root/.agent/installed": "",
	})
	lease := Lease{request: Request{OwnDirs: []string{"/root/.agent/sessions"}}}
	got := lease.toolsIn(layertree.Node{Dirs: img.Layers}.Find("/root"))
	if !slices.Equal(got, []string{"/root/.cargo", "/root/.local/bin"}) {
		t.Errorf("got %q", got)
	}
}

func TestResetTakesAllOrOneProject(t *testing.T) {
	p := newProfile(t)
	scoped := func(project string) *Lease {
		r := request(t, p, project)
		r.ProjectScope, r.ProjectKey = true, project
		return acquire(t, p, r)
	}
	one, other := scoped("one"), scoped("other")
	write(t, one, "/root/file", "one")
	write(t, other, "/root/file", "other")
	says(t, p.Reset(t.Context(), "one"), "in use by one")
	end(t, one)
	if saved, _ := p.Saved("one"); Describe(saved[0]) != "changes to /opt, for one alone" || Describe(saved[1]) != "" {
		t.Errorf("it would delete %q", saved)
	}
	_, err := (&Lease{profile: p, request: one.request}).freeze(t.Context(), nil)
	must(t, err, p.Reset(t.Context(), "one"))
	if left := p.records(frozenSuffix); len(left) > 0 {
		t.Errorf("its files are still in %q", left)
	}
	one = scoped("one")
	sees(t, one, "/root/file", "")
	sees(t, other, "/root/file", "other")
	end(t, one)
	end(t, other)
	must(t, p.Reset(t.Context(), ""))
	sees(t, scoped("other"), "/root/file", "")
}

func TestWhatCannotBeKeptIsRefused(t *testing.T) {
	p := newProfile(t)
	for want, change := range map[string]func(*Request){
		"it is the host's own":    func(r *Request) { r.Image, r.Dirs = image.Image{}, []string{"/usr"} },
		"/opt is not a directory": func(r *Request) { r.Image = newImage(t, "usual", "one", map[string]string{"opt": ""}) },
		"layers directly":         func(r *Request) { r.Volumes = []plan.Mount{{Source: p.Dir + "/root_changes/x"}} },
		"unset " + DriverVariable: func(r *Request) {
			r.Driver, r.Image = layers.Kernel, newImage(t, "usual", "marked", map[string]string{"opt/.wh.x": ""})
		},
	} {
		r := request(t, p, "refused")
		change(&r)
		refused(t, p, r, want)
	}
	r := request(t, p, "accounts")
	r.Dirs = []string{"/etc"}
	lease := acquire(t, p, r)
	must(t, os.Symlink("/etc/shadow", inside(lease, "/etc/passwd")))
	end(t, lease)
	refused(t, p, r, "/etc/passwd is not a plain file")

	must(t, os.WriteFile(p.record(formatName), []byte("2"), 0o600))
	refused(t, p, r, "newer Lazaret")
	t.Setenv(DriverVariable, "quick")
	_, err := Wish()
	says(t, err, "kernel or fuse")
}

func TestOwnDirectories(t *testing.T) {
	p := newProfile(t)
	earlier := acquire(t, p, request(t, p, "earlier"))
	write(t, earlier, "/root/chat/log", "earlier")
	must(t, os.Symlink("/run/lazaret", inside(earlier, "/root/trap")))

	withOwn := func(name string, dirs ...string) Request {
		r := request(t, p, name)
		r.Image = newImage(t, "usual", "one", map[string]string{"srv/deep/seed": "the image's", "workspace/deps/x": "hidden"})
		must(t, os.Symlink("deep/seed", r.Image.Layers[0]+"/srv/link"))
		r.OwnDirs, r.OwnFiles = dirs, []string{"/root/history"}
		r.Volumes = []plan.Mount{{Source: "/somewhere", Target: "/notes", ReadOnly: true}}
		return r
	}
	a := acquire(t, p, withOwn("a", "/root/chat", "/srv", "/workspace/deps", "/notes/own"))
	sees(t, a, "/root/chat/log", "")
	sees(t, a, "/srv/link", "the image's")
	sees(t, a, "/workspace/deps/x", "")
	write(t, a, "/root/history", "typed")
	b := acquire(t, p, withOwn("b", "/root/chat"))
	sees(t, b, "/root/history", "")
	if len(a.Notes) != 1 || !strings.Contains(a.Notes[0], "own /root/chat\n") || len(b.Notes) > 0 || inside(a, "/notes/own") != "" {
		t.Errorf("the notes %q and %q, and the mounts %v", a.Notes, b.Notes, a.Mounts)
	}
	refused(t, p, withOwn("c", "/root/trap/bin"), "symlink", "rm -d /root/trap")
	refused(t, p, withOwn("c", "/root/chat/log"), "rm -d /root/chat/log")
	must(t, os.Symlink("/run/lazaret", inside(b, "/root/chat/inner")))
	end(t, b)
	refused(t, p, withOwn("b", "/root/chat/inner", "/root/chat"), "symlink", "podman unshare rm -d "+p.DataRoot)
}

func TestMountPointsGoWithTheirLastUser(t *testing.T) {
	p := newProfile(t)
	first, second := acquire(t, p, request(t, p, "first")), acquire(t, p, request(t, p, "second"))
	bystander := acquire(t, p, request(t, p, "bystander"))
	write(t, first, "/root/real", "the user's")
	must(t, first.ExpectMounts([]string{"/root/a/b/point", "/root/real", "/root/used/point", "/elsewhere", ""}))
	for _, file := range []string{"/root/a/b/point", "/root/used/point", "/root/used/empty"} {
		write(t, first, file, "")
	}
	must(t, second.ExpectMounts([]string{"/root/a/b/point"}))
	list := func() string { return strings.Join(asKernelShows(inside(bystander, "/root"), "", ""), " ") }
	end(t, first)
	if got := list(); got != "/a= /a/b= /a/b/point= /real=the user's /used= /used/empty=" {
		t.Errorf("while one still has its mount: %s", got)
	}
	end(t, second)
	if got := list(); got != "/real=the user's /used= /used/empty=" || len(p.records(pointSuffix)) > 0 {
		t.Errorf("afterwards: %s", got)
	}
}

// withPackages gives a lease what it would have over an image with dpkg.
func withPackages(t *testing.T, p Profile, name string) *Lease {
	r := request(t, p, name)
	r.Dirs = []string{"/var"}
	r.Volumes = []plan.Mount{{Source: "/somewhere", Target: "/var/lib/redis"}}
	lease := acquire(t, p, r)
	must(t, os.MkdirAll(inside(lease, dpkgDir), 0o755))
	lease.Turns = turnsFor(r.ID, r.Name)
	must(t, lease.addDatabases())
	lease.Watch(func(err error) { t.Error(err) })
	return lease
}

func TestEachSandboxStartsFromACopyOfADatabase(t *testing.T) {
	p := newProfile(t)
	r := request(t, p, "earlier")
	r.Dirs = []string{"/var"}
	earlier := acquire(t, p, r)
	write(t, earlier, "/var/lib/mysql/table", "from before")

	running := withPackages(t, p, "running")
	if !slices.Equal(running.databases, []string{"/var/lib/mysql", "/var/lib/postgresql"}) {
		t.Errorf("its own are %q", running.databases)
	}
	sees(t, running, "/var/lib/mysql/table", "from before")
	write(t, running, "/var/lib/mysql/table", "changed")

	write(t, earlier, templatesDir+"/.draft/17/base", "fresh")
	must(t, os.Rename(inside(earlier, templatesDir+"/.draft"), inside(earlier, templatesDir+"/postgresql")))
	for deadline := time.Now().Add(time.Minute); layertree.IsEmptyDir(inside(running, "/var/lib/postgresql")) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	sees(t, running, "/var/lib/postgresql/17/base", "fresh")
	sees(t, running, "/var/lib/mysql/table", "changed")

	later := withPackages(t, p, "later")
	sees(t, later, "/var/lib/postgresql/17/base", "fresh")
	sees(t, later, "/var/lib/mysql/table", "from before")
}

func TestTheTurnOfAnEndedSandboxIsFreed(t *testing.T) {
	p := newProfile(t)
	holding, waiting, passing := withPackages(t, p, "holding"), withPackages(t, p, "waiting"), withPackages(t, p, "passing")
	must(t, os.Symlink("holding-id holding 42", inside(holding, turnPath)))
	end(t, passing)
	if _, err := os.Lstat(inside(waiting, turnPath)); err != nil {
		t.Error("a running sandbox lost its turn")
	}
	end(t, holding)
	if _, err := os.Lstat(inside(waiting, turnPath)); err == nil {
		t.Error("the turn was not freed")
	}
}

func TestNothingOfAKilledFreezeReachesTheNext(t *testing.T) {
	p := newProfile(t)
	var r Request
	freeze := func(project string) frozen {
		r = request(t, p, project)
		r.ProjectScope, r.ProjectKey = true, project
		writer := acquire(t, p, r)
		write(t, writer, "/root/"+project, "saved")
		end(t, writer)
		f, err := (&Lease{profile: p, request: r}).freeze(t.Context(), nil)
		must(t, err)
		return f
	}
	one, other := freeze("one"), freeze("other")
	must(t, os.Rename(one.dir(), frozen{p, draftKey}.dir()), os.RemoveAll(other.dir()))
	again, err := (&Lease{profile: p, request: r}).freeze(t.Context(), nil)
	must(t, err)
	if got := asFuseShows(t, again.root()+"/root", t.TempDir()); !slices.Equal(got, []string{"/other=saved"}) {
		t.Errorf("it has %q", got)
	}
}
