package toolchain

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/image/build"
	"lazaret/lazaret-launch/internal/image/dockerfile"
	"lazaret/lazaret-launch/internal/podman"
)

func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(content), 0o755) != nil {
			t.Fatal("cannot write ", name)
		}
	}
}

// newMaker is for a project whose Dockerfile needs no base image.
func newMaker(t *testing.T) *Maker {
	project, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	write(t, project, map[string]string{
		"src/a": "a", "src/.env": "KEY=a", "src/hidden": "", ".env": "", "src/deps/a": "", "src/a.log": "", "src/out": "", ".gitignore": "Icon\r\r\nout\n",
		"other": "", ".dockerignore": "\ufeff**/*.log\r\n# caf\xe9\n", "f/install.sh": "",
	})
	return &Maker{
		Builder: build.Builder{Dirs: dirs.Dirs{Cache: t.TempDir()}, Progress: io.Discard},
		Say:     func(string) {},
		Plan: plan.Plan{
			Project: project, DataRoot: t.TempDir(), Reveal: []string{"/.env"}, Profile: "box", Hide: []string{"hidden"}, SandboxDirs: []string{"/workspace/src/deps"},
			Toolchain: &plan.Toolchain{
				Dockerfile: "Dockerfile", Context: ".", Text: "FROM scratch\nCOPY src /\nCOPY <<note /\nhello\nnote\nCOPY .env /\nARG A\nRUN a\n",
				Features: []plan.Feature{{ID: "./f", Dir: "f", Metadata: `{"privileged": true}`}},
			},
		},
	}
}

func TestTheTagFollowsTheInputs(t *testing.T) {
	edit := func(name string) func(*Maker) {
		return func(m *Maker) { write(t, m.Plan.Project, map[string]string{name: "edited"}) }
	}
	for what, c := range map[string]struct {
		change func(*Maker)
		counts bool
	}{
		"a copied file":        {edit("src/a"), true},
		"a feature's script":   {edit("f/install.sh"), true},
		"a feature's option":   {func(m *Maker) { m.Plan.Toolchain.Features[0].Options = map[string]string{"a": "b"} }, true},
		"the Dockerfile":       {func(m *Maker) { m.Plan.Toolchain.Text += "USER a" }, true},
		"an argument":          {func(m *Maker) { m.Plan.Toolchain.Args = map[string]string{"A": "b"} }, true},
		"the agent":            {func(m *Maker) { m.Agent.ID = "newer" }, true},
		"another file":         {edit("other"), false},
		"a hidden file":        {edit("src/hidden"), false},
		"a likely secret":      {edit("src/.env"), false},
		"one that git ignores": {edit("src/out"), false},
		"an ignored file":      {edit("src/a.log"), false},
		"a sandbox's own dir":  {edit("src/deps/a"), false},
	} {
		m := newMaker(t)
		before, _ := m.readInputs(t.Context())
		m.closeFiles()
		c.change(m)
		if after, err := m.readInputs(t.Context()); err != nil || (after != before) != c.counts {
			t.Errorf("%s: %s became %s, %v", what, before, after, err)
		}
	}
}

func TestWhatEachBuildIsGiven(t *testing.T) {
	m := newMaker(t)
	m.Plan.Egress = plan.Egress{
		Mode: "ask", Domains: []string{"a.example.com"}, Secrets: []plan.Secret{{Name: "KEY"}}, HostPorts: []plan.Port{{Host: 1}},
	}
	var files []string
	var network plan.Egress
	m.Run = func(_ context.Context, spec podman.BuildSpec, egress plan.Egress, output io.Writer) ([]string, error) {
		listed, _ := exec.Command("find", spec.Dir+"/context", "-type", "f", "-printf", `%P\n`).Output()
		files, network = slices.Sorted(strings.FieldsSeq(string(listed))), egress
		_, _ = io.WriteString(output, "lazaret-variable A=b\ncurl: (6) Could not resolve host\n")
		return []string{"refused b.example.com"}, errors.New("exit status 6")
	}
	if _, err := m.readInputs(t.Context()); err != nil {
		t.Fatal(err)
	}
	err := m.explain(m.build(t.Context(), "tag"))
	note := "inline/" + slices.Collect(maps.Keys(m.inline))[0]
	if !slices.Equal(files, []string{note, "project/.env", "project/src/a"}) || !strings.Contains(fail.HintOf(err), "--open-network box") {
		t.Errorf("%q, %v", files, err)
	}
	if network.Mode != "listed" || !slices.Equal(network.Domains, []string{"a.example.com", "@downloads"}) ||
		len(network.Secrets) > 0 || network.HostPorts != nil {
		t.Errorf("%+v", network)
	}
	m.OpenNetwork, m.Plan.Toolchain.Features = true, nil
	_, variables, _ := m.addFeatures(t.Context(), image.Image{ID: "base"})
	if len(files) > 0 || variables["A"] != "b" || network.Mode != "default" {
		t.Errorf("%q, %v, %+v", files, variables, network)
	}
}

func TestFinalSteps(t *testing.T) {
	tools := image.Image{ID: "tools", Env: []string{"PATH=/bin", "CARGO_HOME=/image"}}
	found := map[string]string{"PATH": "/home/a/bin:/bin", "CARGO_HOME": "/home/a", "NVM_DIR": `/"$a`, "A B": "c"}
	got := finalSteps(tools, found, image.Image{ID: "agent", Env: []string{"NODE_VERSION=24", "PIP_X=1"}})
	const want = `ENV NVM_DIR="/\"\$a"
ENV PATH="/opt/agent/bin:/home/a/bin:/bin:/root/.local/bin"
ENV PIP_X="1"
ENTRYPOINT []
CMD []
`
	if before, after, _ := strings.Cut(got, "\nENV"); "ENV"+after != want || !strings.Contains(before, "\nFROM tools\nCOPY --from=agent") {
		t.Error(got)
	}
	if got := finalSteps(tools, nil, image.Image{}); strings.Contains(got, "agent") {
		t.Error(got)
	}
}

func TestUsers(t *testing.T) {
	const label = `[{"remoteUser": "first"}, {"remoteUser": "node"}, {"id": "a"}]`
	for _, c := range [][4]string{{"", "", "", "root root"}, {"7:8", "", "", "7 7"}, {"", label, "", "root node"}, {"a", label, "dev", "a dev"}} {
		if own, developer := users(image.Image{User: c[0], Devcontainer: c[1]}, c[2]); own+" "+developer != c[3] {
			t.Errorf("%q: %s %s", c, own, developer)
		}
	}
}

func TestAFeatureGetsItsOptions(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, map[string]string{"f/install.sh": "#!/bin/sh\necho \"$A|$_CONTAINER_USER|$_REMOTE_USER_HOME\"\nexit $STATUS"})
	run := func(status string) (string, error) {
		command := script("feature.sh", "0", "not-yet", dir+"/f", `A=it's \$a$UNSET \"$_CONTAINER_USER\"`, "STATUS="+status)
		printed, err := exec.Command(command[0], command[1:]...).Output()
		return string(printed), err
	}
	if _, err := run("3"); err == nil {
		t.Error("a failure went unnoticed")
	}
	if printed, err := run("0"); err != nil || !strings.HasSuffix(printed, "it's $a \"root\"|root|/home/not-yet\n") {
		t.Errorf("%q, %v", printed, err)
	}
}

func TestOwnStepsAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"[2/2] STEP 3/9: " + dockerfile.Run("adding the agent", script("add-agent.sh")): "[2/2] STEP 3/9: adding the agent",
		`STEP 3/9: COPY ["feature-0"]`: "",
		"Unpacking git":                "Unpacking git",
	} {
		if got := showOwnSteps(line); got != want {
			t.Errorf("%s: got %q", line, got)
		}
	}
}
