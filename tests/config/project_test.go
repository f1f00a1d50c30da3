package config

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"path"
	"strings"
	"syscall"
	"testing"

	"lazaret/tests/lab"
)

const from = "FROM " + lab.BaseImage + "\n"

// withDockerfile gives the user's project a trusted Dockerfile.
func withDockerfile(u *lab.User, dockerfile, settings string) {
	u.T.Helper()
	u.WriteFile("Dockerfile", dockerfile)
	u.WriteFile("lazaret.toml", "[project]\ndockerfile = 'Dockerfile'\n"+settings)
	u.Launch("trust", "--yes").Expect(0)
}

func TestExtendsPathAndFlags(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Setenv("FROM_HOST", "passed")
	u.WriteFile("tools/hello", "#!/bin/sh\necho hello from the path\n")
	u.WriteFile("~/notes/today", "a note\n")
	u.Config(`
		[profiles.box]
		image = "` + lab.BaseImage + `"
		allow_domains = ["a.example.com"]
		env = { X = "0", KEPT = "kept" }
		[profiles.mine]
		extends = "box"
		allow_domains = ["...", "b.example.com"]
		path = ["tools"]`)
	u.Launch("check", "mine").Expect(0, "a.example.com", "b.example.com", "/workspace/tools")
	u.Launch("mine", "-e", "X=1", "-e", "FROM_HOST", "--mount", "~/notes:/notes", "--mount", "../home/notes:/open:rw", "--", "sh", "-ec", `
		echo $X $KEPT $FROM_HOST; hello; bash -lc hello; cat /notes/today; touch /open/new
		if touch /notes/other; then exit 1; fi`).Expect(0, "1 kept passed\nhello from the path\nhello from the path\na note")
	if !u.Exists("~/notes/new") {
		t.Error("a mount with :rw was not written through")
	}
	u.Launch("mine", "--mount", "~/.config:/c:rw").Expect(125, "would let the sandbox write Lazaret's configuration")
	u.Launch("mine", "--mount", "notes").Expect(2, "HOST:INSIDE")
}

func TestABuildIsConfined(t *testing.T) {
	lab.DNS.Set(t, "www.example.com", lab.Internet)
	lab.World.HTTP(t, lab.At(lab.Internet, 80), lab.Text("from the internet\n"))
	lan := lab.World.HTTP(t, lab.At(lab.LAN, 8080), lab.Text("reached"))
	host := lab.Machine.HTTP(t, ":8080", lab.Text("reached"))
	u := lab.New(t, lab.Podman4)
	u.Setenv("HOST_KEY", "the-key-of-the-user")
	u.Setenv("BUILDAH_ISOLATION", "chroot")
	u.Config(`[profiles.shell]
		egress = "default"
		secrets.KEY = { from = "env:HOST_KEY", domains = ["www.example.com"] }
		env.PASSED = "env:HOST_KEY"
		host_ports = ["8080"]`)
	u.WriteFile(".env", "a likely secret")
	u.WriteFile("private.txt", "hidden")
	u.WriteFile("tool.txt", "one\n")
	u.Must("git", "init", "-q")
	dockerfile := from + `COPY . /context
ADD http://www.example.com/page /added
RUN --mount=source=tool.txt,target=/mounted cat /mounted >/tmp/kept
RUN <<END
dmesg >/built; env >>/built; ls -A /context >>/built; cat /tmp/kept /added >>/built
curl -sS www.example.com/run | tr a-z A-Z >>/built
echo "#" >>/etc/resolv.conf || echo "read-only resolver" | tr a-z A-Z >>/built # Podman reads that file too
for address in ` + lab.LAN + ` ` + lab.Host + ` ` + lab.HostPublic + ` 127.0.0.1; do curl -s -m 2 $address:8080 >>/built || true; done
END
`
	withDockerfile(u, dockerfile, "hide = ['private.txt']")
	built := u.Inside("shell", "cat /built").Expect(0, "Starting gVisor", "tool.txt\none\nfrom the internet\nFROM THE INTERNET", "READ-ONLY RESOLVER").Stdout
	for _, leak := range []string{"reached", "the-key-of-the-user", "KEY=", ".env", "private.txt", ".git"} {
		if strings.Contains(built, leak) {
			t.Errorf("the build had %q:\n%s", leak, built)
		}
	}

	if again := u.Inside("shell", "true").Expect(0); strings.Contains(again.Stderr, "building") {
		t.Errorf("nothing changed, and it was built again:\n%s", again)
	}
	withDockerfile(u, from+"ADD http://"+lab.At(lab.LAN, 8080)+"/x /\n", "")
	u.Inside("shell", "true").Expect(125, "cannot build this project's image", "refused "+lab.LAN)
	if lan.Connections()+host.Connections() > 0 {
		t.Error("a build connected to the LAN or the host")
	}
	u.Must("curl", "-fsS", lab.At(lab.LAN, 8080)) // both do answer
	u.Must("curl", "-fsS", lab.At(lab.Host, 8080))
	u.NothingLeft()
}

func TestWhatASandboxChangesWidensNothing(t *testing.T) {
	lab.DNS.Set(t, "www.example.com", lab.Internet)
	site := lab.World.HTTP(t, lab.At(lab.Internet, 80), lab.Text("from the internet"))
	u := lab.New(t, lab.Podman5)
	u.Config(`profiles.shell.egress = "listed"`)
	u.WriteFile("~/private", "private")
	u.WriteFile("install.sh", "echo first >/built")
	withDockerfile(u, from+"COPY install.sh /\nRUN sh -e /install.sh\n", "")

	u.Inside("shell", "cat /built; echo 'curl -fsS www.example.com >/built' >install.sh").Expect(0, "first")
	u.Inside("shell", "true").Expect(125, "refused www.example.com", "build --open-network shell")
	if site.Connections() > 0 {
		t.Error("a script that a sandbox wrote reached what the sandbox could not")
	}
	u.Launch("build", "--open-network", "shell").Expect(0, "built this project's image")
	u.Inside("shell", "cat /built; ln -sf "+u.Path("~/private")+" install.sh").Expect(0, "from the internet")
	u.Inside("shell", "true").Expect(125, "leads out of the build context")

	u.WriteFile("Dockerfile", from+"RUN echo changed\n")
	u.Inside("shell", "true").Expect(125, "Dockerfile has changed since you trusted it")
	u.Launch("build", "shell").Expect(125, "Dockerfile has changed since you trusted it")
	u.Launch("trust").Expect(125, "- RUN sh -e /install.sh", "+ RUN echo changed")
}

// serveFeature is a registry with one feature, at every name.
func serveFeature(t *testing.T, files map[string]string) http.Handler {
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for name, content := range files {
		if err := archive.WriteHeader(&tar.Header{Name: "./" + name, Mode: 0o644, Size: int64(len(content))}); err != nil {
			t.Fatal(err)
		}
		_, _ = fmt.Fprint(archive, content)
	}
	_ = archive.Close()
	const mediaType = "application/vnd.oci.image.manifest.v1+json"
	manifest := fmt.Sprintf(`{"schemaVersion": 2, "mediaType": %q, "layers": [
		{"mediaType": "application/vnd.devcontainers.layer.v1+tar", "digest": "sha256:%x", "size": %d}]}`,
		mediaType, sha256.Sum256(layer.Bytes()), layer.Len())
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token":
			_, _ = fmt.Fprint(w, `{"token": "anonymous"}`)
		case r.Header.Get("Authorization") != "Bearer anonymous":
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+r.Host+`/token",service="registry"`)
			w.WriteHeader(http.StatusUnauthorized)
		case path.Base(path.Dir(r.URL.Path)) == "manifests":
			w.Header().Set("Content-Type", mediaType)
			_, _ = fmt.Fprint(w, manifest)
		default:
			_, _ = w.Write(layer.Bytes())
		}
	})
}

func TestDevcontainer(t *testing.T) {
	lab.DNS.Set(t, "registry.example.com", lab.Internet)
	lab.World.HTTPS(t, lab.At(lab.Internet, 443), serveFeature(t, map[string]string{
		"devcontainer-feature.json": `{"id": "greeter", "options": {"greeting": {"default": "hello"}, "to-whom": {"default": "you"}},
			"containerEnv": {"PATH": "/opt/greeter:${PATH}"}, "privileged": true}`,
		"install.sh": "#!/bin/sh\nmkdir /opt/greeter\necho \"echo $GREETING $TO_WHOM $_REMOTE_USER_HOME\" >/opt/greeter/greet\nchmod +x /opt/greeter/greet",
	}))
	u := lab.New(t, lab.Podman4)
	u.Setenv("HOST_VALUE", "from-the-host")
	lab.Machine.Listen(t, "127.0.0.1:3001")
	u.WriteFile(".devcontainer/Dockerfile", "ARG BASE\nFROM $BASE\nENV FROM_IMAGE=image\n"+`
RUN echo dev:x:1000:1000::/home/dev:/bin/bash >>/etc/passwd && install -d -o 1000 /home/dev
USER dev
RUN mkdir ~/sdk && echo 'echo compiled' >~/sdk/compile && chmod +x ~/sdk/compile && echo 'PATH=~/sdk:$PATH' >~/.bashrc
ENTRYPOINT ["false"]`)
	u.WriteFile(".devcontainer/after/devcontainer-feature.json", `{"id": "after", "installsAfter": ["registry.example.com/f/greeter"]}`)
	u.WriteFile(".devcontainer/after/install.sh", "#!/bin/sh\ngreet >/greeted")
	u.WriteFile(".devcontainer/devcontainer.json", "\ufeff"+strings.ReplaceAll(`// as an editor saves it
	{
		"build": {"dockerfile": "Dockerfile", "args": {"BASE": "`+lab.BaseImage+`"}},
		"features": {"./after": {}, "registry.example.com/f/greeter:1": {"to-whom": "all"},},
		"containerEnv": {"A": "a", "LEAK": "${localEnv:HOST_VALUE}"},
		"remoteEnv": {"B": "${containerEnv:A}-${containerEnv:FROM_IMAGE}"},
		"forwardPorts": [3000, 3001],
		"postCreateCommand": "compile >created",
		"postStartCommand": ["sh", "-c", "echo started >/tmp/started"],
		"initializeCommand": "touch MARKER", "privileged": true, "runArgs": ["--network=host"],
		"mounts": ["source=${localEnv:HOME},target=/host,type=bind"],
	}`, "\n", "\r\n"))

	u.Inside("shell", "true").Expect(0, "this project has .devcontainer/devcontainer.json", "lazaret-launch init")
	if again := u.Inside("shell", "true").Expect(0); strings.Contains(again.Stderr, "devcontainer") {
		t.Errorf("it was mentioned twice:\n%s", again)
	}
	u.Launch("init").Expect(0)
	u.Inside("shell", "true").Expect(125, "is not trusted")
	const notObeyed = "localEnv:HOST_VALUE, initializeCommand, mounts, privileged, runArgs"
	u.Launch("trust", "--yes").Expect(0, notObeyed, "registry.example.com/f/greeter:1", "3000")
	u.Launch("build", "shell").Expect(0, "greeter:1, these are not obeyed: privileged")
	sandbox := u.Start("lazaret-launch", "shell", "--", "sh", "-ec",
		`cat /greeted created /tmp/started; bash -lc compile; echo "$B [$LEAK]"; test ! -e /host; echo ready; cat`)
	sandbox.WaitFor("ready\n")
	u.Launch("ps").Expect(0, "3000")
	sandbox.Wait().Expect(0, "hello all /home/dev\ncompiled\nstarted\ncompiled\na-image []")
	u.Launch("check", "shell").Expect(0, notObeyed)
	if u.Exists("MARKER") {
		t.Error("initializeCommand ran")
	}
}

func TestABuildThatIsCutOffLeavesNothing(t *testing.T) {
	u := lab.New(t, lab.Root)
	withDockerfile(u, from+"RUN echo step $((40 + 2)) && sleep 600\n", "")
	containers := func() string { return u.Must("podman", "ps", "--all", "--external", "--quiet") }
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		build := u.Start("lazaret-launch", "build", "shell")
		build.WaitFor("step 42")
		build.Signal(signal)
		if result := build.Wait(); signal == syscall.SIGINT {
			result.Expect(125, "interrupted")
		}
		lab.Eventually(t, "Podman's working container to go", func() bool { return containers() == "" })
		u.NothingLeft()
	}
	if left := u.Sh("find ~/.cache/lazaret -name 'build-*' -o -name 'input-*'"); left != "" {
		t.Errorf("left behind: %s", left)
	}
}
