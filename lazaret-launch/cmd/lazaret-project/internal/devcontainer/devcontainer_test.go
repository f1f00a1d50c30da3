package devcontainer

import (
	"io/fs"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
)

const name = ".devcontainer/devcontainer.json"

func readWith(text string, others map[string]string) (proto.Found, error) {
	question := proto.Environment{
		Project: "shop", Devcontainer: name, Skip: []string{"skipped"}, Variables: []plan.Variable{{Name: "GIVEN", Value: "g"}},
	}
	return ReadEnvironment(question, func(want proto.Want) (proto.File, error) {
		if want.Name == name {
			return proto.File{Text: text}, nil
		}
		other, exists := others[want.Name]
		return proto.File{Text: other, Missing: !exists}, nil
	})
}

func pairs(words ...string) []plan.Variable {
	all := []plan.Variable{}
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		all = append(all, plan.Variable{Name: name, Value: value})
	}
	return all
}

func run(t *testing.T, script string) (string, error) {
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir, cmd.Env = t.TempDir(), []string{"PATH=/usr/bin:/bin", "SET=it's set"}
	printed, err := cmd.Output()
	return string(printed), err
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

const full = `{
	"name": "for the editor", /* a comment */
	"build": {"dockerfile": "../Dockerfile", "context": "..", "target": "dev", "options": ["--network=host"],
		"args": {"N": 3.10, "TZ": "${localEnv:TZ:UTC}", "TOKEN": "${localEnv:TOKEN}"}},
	"features": {"ghcr.io/a/b:1": "2", "./own": {"fast": true}, "node": {}, "maven": "3", "ghcr.io/a/off": false, "ghcr.io/a/skipped:2": {}},
	"containerEnv": {"DIR": "${containerWorkspaceFolder}/${localWorkspaceFolderBasename}", "KEY": "${env:KEY}", "HOME": "/home/a"},
	"remoteEnv": {"PATH": "${containerEnv:PATH}:${containerEnv:DIR}${containerEnv:NONE:/bin}", "CLAUDE_CONFIG_DIR": "/home/a/.claude", "GONE": null},
	"remoteUser": "dev", "forwardPorts": [3000, "db:5432", "3000"], "appPort": "127.0.0.1:80:8080",
	"runArgs": ["--init", "--cap-add=SYS_PTRACE", "-e", "E=e", "--env-file", ".devcontainer/dev.env", "--name", "x",
		"--add-host=host.docker.internal:host-gateway", "--add-host", "six=[::1]"],
	"mounts": ["source=cache,target=/cache,type=volume"], "postAttachCommand": "for the editor",
	"onCreateCommand": ["echo", "it's $one ${containerEnv:SET} ${containerEnv:UNSET:x}"],
	"postCreateCommand": {"b": "echo $((1 + 2)) >pipe # end", "a": ["cat", "pipe"]}, "updateContentCommand": "mkfifo pipe",
	"postStartCommand": "serve",
	"initializeCommand": "id", "privileged": true, "capAdd": [], "Image": "x", "fromTheFuture": 1,
} // the end`

func TestRead(t *testing.T) {
	found, err := readWith(full, map[string]string{".devcontainer/own/" + proto.FeatureFile: "{}", ".devcontainer/dev.env": "F='f'"})
	if err != nil {
		t.Fatal(err)
	}
	c := found.Container
	equal(t, c.Build, &proto.Build{Dockerfile: "Dockerfile", Context: ".", Target: "dev", Args: pairs("N=3.10", "TZ=UTC")})
	equal(t, []string{c.Settings.User, c.Settings.Hooks.PostStart}, []string{"dev", "sh -c serve"})
	equal(t, c.Features, []proto.Feature{
		{ID: "./own", Options: pairs("fast=true"), Dir: ".devcontainer/own", Metadata: "{}"},
		{ID: "ghcr.io/a/b:1", Options: pairs("version=2")},
		{ID: "ghcr.io/devcontainers/features/java:1", Options: pairs("installMaven=true")},
		{ID: "ghcr.io/devcontainers/features/node:1"},
	})
	equal(t, c.Hosts, "127.0.0.1 host.docker.internal\n::1 six\n")
	equal(t, c.Ports, []plan.Port{{Host: 3000, Inner: 3000}, {Host: 5432, Inner: 5432}, {Host: 8080, Inner: 8080}})
	equal(t, c.Settings.Env,
		pairs("E=e", "F='f'", "DIR=/workspace/shop", "PATH=${containerEnv:PATH}:${containerEnv:DIR}${containerEnv:NONE:/bin}"))
	equal(t, strings.Join(c.Ignored, " "),
		"localEnv:KEY localEnv:TOKEN localEnv:TZ Image build.options containerEnv.HOME fromTheFuture initializeCommand "+
			"privileged remoteEnv.CLAUDE_CONFIG_DIR")
	// The two entries of the object meet at a pipe, so they end only if they run side by side.
	if printed, err := run(t, c.Settings.Hooks.Create()); err != nil || printed != "it's $one it's set x\n3\n" {
		t.Errorf("%s\nprinted %q, %v", c.Settings.Hooks.Create(), printed, err)
	}
	if _, err := run(t, sideBySide([]string{"false", "true"})); err == nil {
		t.Error("a failure went unnoticed")
	}
}

func TestTheProjectIsAtItsWorkspaceFolder(t *testing.T) {
	const own = `"dockerComposeFile": "c.yml", "service": "app", `
	const mounted = `"image": "a", "workspaceMount": "source=${localWorkspaceFolder},target=/src,type=bind", `
	for _, c := range []struct{ settings, volume, want string }{
		{`"image": "a"`, "", "/workspaces/shop>. /workspace"},
		{`"image": "a", "workspaceFolder": "/workspace"`, "", "/workspaces/shop>. /workspace"},
		{`"image": "a", "workspaceFolder": "/workspaces/shop/api"`, "", "/workspaces/shop>. in api /workspaces/shop/api"},
		{`"image": "a", "workspaceFolder": "/workspaces/other"`, "", "/workspaces/other>. /workspaces/shop>. /workspaces/other"},
		{mounted + `"workspaceFolder": "/src/api"`, "", "/src>. in api /src/api"},
		{mounted + `"mounts": [{"type": "bind", "source": "${localWorkspaceFolder}/.rc", "target": "/etc/rc"}]`, "", "/etc/rc>.rc /src>. /workspace"},
		{own + `"workspaceFolder": "/workspaces/${localWorkspaceFolderBasename}"`, "../..:/workspaces:cached", "/workspaces/shop>. /workspaces/shop"},
		{own + `"workspaceFolder": "/workspaces"`, "../..:/workspaces", "/workspaces/shop>. /workspace"},
		{own + `"workspaceFolder": "/app"`, "../api:/app", "/app>api in api /app"},
		{own + `"workspaceFolder": "/workspace/api"`, "..:/workspace", "in api /workspace/api"},
		{own + `"workspaceFolder": "/"`, "..:/code", "/code>. /workspace"},
		{own + `"workspaceFolder": "/root"`, "..:/root", "/workspace a mount at /root"},
	} {
		found, err := readWith(`{"containerEnv": {"F": "${containerWorkspaceFolder}"}, `+c.settings+"}",
			map[string]string{".devcontainer/c.yml": "services: {app: {image: a, volumes: ['" + c.volume + "']}}"})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, link := range found.Container.Links {
			got = append(got, link.At+">"+link.Source)
		}
		if found.Container.Folder != "" {
			got = append(got, "in "+found.Container.Folder)
		}
		got = slices.Concat(got, []string{found.Container.Settings.Env[0].Value}, found.Container.Ignored)
		equal(t, c.settings+strings.Join(got, " "), c.settings+c.want)
	}
}

func gather(ids, first string, metadata map[string]string) (proto.Installation, error) {
	question := proto.Features{Order: strings.Fields(first), Label: `{"onCreateCommand": "echo image", "remoteEnv": {"A": "a"}}`}
	for id := range strings.FieldsSeq(ids) {
		question.Wanted = append(question.Wanted, proto.Feature{ID: id, Options: pairs("2nd-way=given")})
	}
	return Gather(question, func(ids []string) (texts []string, _ error) {
		for _, id := range ids {
			texts = append(texts, "{"+metadata[id]+"}")
		}
		return texts, nil
	})
}

func TestOrder(t *testing.T) {
	metadata := map[string]string{
		"x.io/a:1": `"installsAfter": ["x.io/C", "x.io/absent"]`, "x.io/b": `"dependsOn": {"ghcr.io/z:2": {}, "x.io/c:9": {}}`,
		"x.io/near": `"dependsOn": {"../../z": {}}`,
		"x.io/hen":  `"dependsOn": {"x.io/egg": {}}`, "x.io/egg": `"dependsOn": {"x.io/hen": {}}`,
	}
	for _, c := range [][3]string{
		{"x.io/a:1 x.io/b x.io/c x.io/d", "", "ghcr.io/z:2 x.io/c x.io/d x.io/a:1 x.io/b "},
		{"x.io/a:1 x.io/c x.io/d", "x.io/d x.io/a", "x.io/d x.io/c x.io/a:1 "},
		{"x.io/near", "", "cannot be fetched"}, {"x.io/hen", "", "wait for one another"},
	} {
		installation, err := gather(c[0], c[1], metadata)
		got := ""
		for _, step := range installation.Steps {
			got += step.ID + " "
		}
		if err == nil && got != c[2] || err != nil && !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %s, %v", c, got, err)
		}
	}
}

func TestAFeatureBringsOptionsAndHooks(t *testing.T) {
	installation, err := gather("x.io/a x.io/b", "", map[string]string{
		"x.io/a": `"options": {"2nd-way": {"default": "x"}, "on": {"default": true}, "none": {}}, "postCreateCommand": "echo last",
			"containerEnv": {"TOOL_HOME": "/tool", "PATH": "${TOOL_HOME}/bin:${PATH}"},
			"entrypoint": "echo daemon"`,
		"x.io/b": `"onCreateCommand": ["echo", "${containerWorkspaceFolder}"], "privileged": true, "entrypoint": "echo dockerd"`,
	})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, installation.Steps[0].Options, pairs("ON=true", "_ND_WAY=given"))
	equal(t, installation.Steps[0].Env, pairs("TOOL_HOME=/tool", "PATH=${TOOL_HOME}/bin:${PATH}"))
	equal(t, installation.Steps[1].Ignored, []string{"privileged"})
	settings, err := ReadLabel(proto.Label{Text: installation.Label})
	printed, _ := run(t, plan.Script(settings.Hooks.Create(), settings.Hooks.PostStart))
	if err != nil || printed != "image\n/workspace\nlast\ndaemon\n" || !slices.Equal(settings.Env, pairs("A=a")) {
		t.Errorf("%q, %+v, %v", printed, settings, err)
	}
}

const composed = `{"dockerComposeFile": ["../compose.yml", "more.yml"], "service": "app", "runServices": ["db"]}`

var composeFiles = map[string]string{
	"compose.yml": `
x-common: &common
  environment: {A: "${GIVEN}", B: "${UNSET:-b}", FROM_HOST: , C: "$$c\\d"}
services:
  app:
    <<: *common
    build: app
    volumes: [/:/host]
    network_mode: service:db
    hostname: box
    extra_hosts: ["outside:host-gateway"]
    post_start: [{command: "chown dev 'my dir'", working_dir: /d, environment: {A: a}}]
  db: {image: postgres, environment: [GIVEN]}`,
	".devcontainer/more.yml": "services:\n  app:\n    environment: [D=d, E]\n    build: {dockerfile: Dev, args: [X=x]}\n    command: sleep",
}

func TestTheOwnServiceOfAComposeFileIsTheToolchain(t *testing.T) {
	found, err := readWith(composed, composeFiles)
	if err != nil {
		t.Fatal(err)
	}
	const own = plan.SandboxAddress + " app box\n"
	equal(t, found.Compose, &plan.Compose{Files: []string{"compose.yml", ".devcontainer/more.yml"}, Own: "app", Only: []string{"db"}})
	equal(t, found.Container, &proto.Container{
		Build: &proto.Build{Dockerfile: "app/Dev", Context: "app", Args: pairs("X=x")},
		Settings: proto.Settings{
			Env:   pairs("A=g", "B=b", `C=$c\d`, "D=d", "LAZARET_4_A=a"),
			Hooks: plan.Hooks{PostStart: `(cd /d && env A="$LAZARET_4_A" chown dev 'my dir')`},
		},
		Hosts: "127.0.0.1 outside\n" + own, Ignored: []string{"app.volumes (/)"},
	})
	equal(t, found.Services[0].Settings.Hosts, own)
	equal(t, found.Services[0].Settings.Env, pairs("GIVEN=g"))
}

func TestWhatTheOwnServiceDoesNotGetIsNamed(t *testing.T) {
	found, err := readWith(`{"dockerComposeFile": "c.yml", "service": "app"}`, map[string]string{".devcontainer/c.yml": `
services:
  app:
    image: a
    volumes: ["..:/app"]
    configs: [{source: c, target: /app/.env}, {source: c, target: /workspace/.env}, c]
    read_only: true
    cap_drop: [ALL]
    pre_stop: [{command: flush}]
    scale: 2
    tty: true
configs: {c: {content: text}}`})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, found.Container.Ignored, []string{
		"app.cap_drop", "app.pre_stop", "app.read_only", "app.replicas",
		"app: the file at /app/.env", "app: the file at /workspace/.env",
	})
	equal(t, found.Container.Settings.Env, pairs("LAZARET_0_SECRET=text"))
}

func TestMistakes(t *testing.T) {
	for text, cause := range map[string]string{
		"{\n\"image\": a}": "line 2",
		"{“image”: 1}":     "curly quotes",
		"[]":               "does not hold an object",
		"{}":               "image is missing",
		`{"image": 3}`:     "image must be a string",
		`{"build": {"dockerfile": "../../Dockerfile"}}`:              "outside the project",
		`{"build": {"dockerfile": "D", "context": "/home"}}`:         "outside the project",
		`{"dockerComposeFile": "../../c.yml", "service": "a"}`:       "outside the project",
		`{"dockerComposeFile": "../compose.yml", "service": "none"}`: "must name a service",
		`{"image": "a", "features": {"../../x": {}}}`:                "outside the project",
		`{"image": "a", "features": {"http://a.example.com/x": {}}}`: "full name",
		`{"image": "a", "features": {"ghcr.io/a": {"x": []}}}`:       "not strings or booleans",
		`{"image": "a", "forwardPorts": [70000]}`:                    "not a port",
		`{"image": "a", "postCreateCommand": 3}`:                     "postCreateCommand must be",
		`{"image": "a", "containerEnv": {"A=B": "c"}}`:               "cannot be a variable",
		strings.Repeat("[", maxBrackets+1):                           "more than",
	} {
		_, err := readWith(text, composeFiles)
		if err == nil || !strings.HasPrefix(err.Error(), name) || !strings.Contains(err.Error()+fail.HintOf(err), cause) {
			t.Errorf("%.70s: got %v, want %s", text, err, cause)
		}
	}
}

// FuzzRead checks that no file leads out of the project.
func FuzzRead(f *testing.F) {
	f.Add(full, `{"options": {"a": {"default": true}}, "dependsOn": {"ghcr.io/a/b": {}}, "containerEnv": {"A": "b"}}`)
	f.Add(composed, composeFiles["compose.yml"])
	f.Fuzz(func(t *testing.T, text, other string) {
		found, err := ReadEnvironment(proto.Environment{Project: "shop", Devcontainer: name}, func(want proto.Want) (proto.File, error) {
			if !fs.ValidPath(want.Name) {
				t.Errorf("read %q", want.Name)
			}
			if want.Name == name {
				return proto.File{Text: text}, nil
			}
			return proto.File{Text: other, Missing: strings.Contains(want.Name, ".env")}, nil
		})
		_, _ = ReadLabel(proto.Label{Text: other})
		if c := found.Container; err == nil && ((c.Image == "") == (c.Build == nil) ||
			c.Build != nil && (!fs.ValidPath(c.Build.Dockerfile) || !fs.ValidPath(c.Build.Context))) {
			t.Errorf("accepted %+v", c)
		}
	})
}
