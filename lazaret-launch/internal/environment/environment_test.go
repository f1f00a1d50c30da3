package environment

import (
	"fmt"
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
)

var bin string // holds the real programs that a reading starts

func TestMain(m *testing.M) {
	var err error
	if bin, err = os.MkdirTemp("", "bin"); err != nil {
		panic(err)
	}
	build := exec.Command("go", "build", "-o", bin, "../../cmd/lazaret-project", "../../cmd/lazaret-review")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if printed, err := build.CombinedOutput(); err != nil {
		panic(string(printed))
	}
	status := m.Run()
	_ = os.RemoveAll(bin)
	os.Exit(status)
}

type project struct {
	*testing.T
	dirs dirs.Dirs
	root string
}

// newProject runs script in an empty directory, where commit commits everything.
func newProject(t *testing.T, script string) project {
	t.Parallel()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	p := project{t, dirs.Dirs{Bin: bin, State: t.TempDir(), Cache: t.TempDir()}, root}
	p.sh(script)
	return p
}

func (p project) sh(script string) string {
	p.Helper()
	const commit = "commit() { git init -q; git add .; git -c user.name=a -c user.email=a@example.test commit -qm c; }\n"
	cmd := exec.Command("sh", "-ec", commit+script)
	cmd.Dir = p.root
	printed, err := cmd.CombinedOutput()
	if err != nil {
		p.Fatalf("%s%v", printed, err)
	}
	return string(printed)
}

func (p project) read(asked plan.Plan) (plan.Plan, *Reading) {
	p.Helper()
	asked.Project = p.root
	r, err := Read(p.Context(), p.dirs, &asked, false)
	if err == nil {
		err = MakeCopies(p.Context(), p.dirs, &asked)
	}
	if err != nil {
		p.Fatal(err, fail.HintOf(err))
	}
	return asked, r
}

func composed() plan.Plan { return plan.Plan{Compose: &plan.Compose{Files: []string{"compose.yaml"}}} }

// given lists the variables of a plan's first service, and each line of each file that it is given.
func (p project) given(made plan.Plan) string {
	var words []string
	for _, v := range made.Services[0].Env {
		words = append(words, v.Name+"="+v.Value)
	}
	for _, m := range made.Services[0].Mounts {
		words = append(words, m.Target+":")
		if m.Copy != "" {
			words = append(words, strings.Fields(p.sh("find "+m.Copy+" -type f | sort | xargs -r cat"))...)
		}
	}
	return strings.Join(words, " ")
}

const mounting = `cat >compose.yaml <<'Y'
services:
  db:
    image: redis
    env_file: [db.env, .env]
    volumes: [./init:/init:ro, ./link:/link, ./data:/data, ./key.pem:/key, ./my.conf:/conf]
Y
mkdir init; echo A=committed >db.env; echo schema >init/1.sql; echo hidden >init/2.sql; ln -s init/1.sql link
echo example >my.conf.example; echo B=example >.env.example
`

func TestServicesGetWhatIsCommittedOrRevealed(t *testing.T) {
	p := newProject(t, mounting+`commit; mkdir data
		echo A=edited >db.env; echo edited >init/1.sql; echo B=mine >.env; echo untracked | tee init/3.sql data/x key.pem my.conf`)
	asked := composed()
	asked.Hide = []string{"2.sql"}
	made, r := p.read(asked)
	if got := p.given(made); got != "A=committed B=example /init: schema /link: schema /data: /conf: example" {
		t.Error(got)
	}
	for _, want := range []string{`reveal = [".env"]`, ".env.example stands in", "has nothing at /key", "an empty /data"} {
		if !strings.Contains(r.Review(), want) {
			t.Errorf("the prompt lacks %q:\n%s", want, r.Review())
		}
	}
	asked.Reveal = []string{".env", "*.sql", "key.pem"}
	made, _ = p.read(asked)
	if got := p.given(made); got != "A=committed B=mine /init: schema untracked /link: schema /data: /key: untracked /conf: example" {
		t.Error(got)
	}
	p.sh("echo B=secret >other; ln -sf other .env")
	if made, _ = p.read(asked); strings.Contains(p.given(made), "secret") {
		t.Error("a revealed name led to another file")
	}
}

func TestWithoutACommitServicesGetWhatASandboxCouldRead(t *testing.T) {
	p := newProject(t, mounting+"echo B=mine | tee .env init/.env")
	if made, _ := p.read(composed()); p.given(made) != "B=example /init: schema hidden /data: /key: /conf: example" {
		t.Error(p.given(made))
	}
}

func TestEveryFileThatIsReadNeedsAgreement(t *testing.T) {
	p := newProject(t, `echo 'include: [more.yaml]' >compose.yaml; echo TAG=1 >.env
		echo 'services: {db: {image: "redis:$TAG"}}' >more.yaml; commit`)
	_, r := p.read(composed())
	if !slices.Equal(r.Changed(), []string{".env", "compose.yaml", "more.yaml"}) || r.Agree() != nil {
		t.Fatal(r.Changed())
	}
	p.sh("echo TAG=2 >.env")
	if _, r = p.read(composed()); len(r.Changed()) > 0 {
		t.Error(r.Changed())
	}
	p.sh("commit")
	if _, r = p.read(composed()); len(r.Changed()) != 1 || !strings.Contains(r.Review(), "+ TAG=2") {
		t.Error(r.Review())
	}
}

func TestThePromptShowsWhatPaddingWouldHide(t *testing.T) {
	p := newProject(t, `pad() { seq -f "$1 note %g" 200; }; mkdir f sub
		{ pad //; echo '{"build": {"dockerfile": "D"}, "features": {"./f": {}}, "forwardPorts": [3000], "privileged": true,'
		  echo '"postCreateCommand": "CREATE", "postStartCommand": "START"}'; } >d.json
		echo '{"onCreateCommand": "HOOK"}' >f/devcontainer-feature.json
		{ pad '#'; echo 'FROM base-image'; printf 'RUN true %500s BUILD\n' ''; } | tee D >sub/Dockerfile
		{ pad '#'; echo 'services: {a: {image: service-image, entrypoint: ENTRY, healthcheck: {test: CHECK}, depends_on: [b]}, b: {build: sub}}'
		} >compose.yaml`)
	asked := composed()
	asked.Toolchain = &plan.Toolchain{Devcontainer: "d.json"}
	_, r := p.read(asked)
	shown := r.Review()
	for _, want := range strings.Fields("base-image service-image CREATE START HOOK ENTRY CHECK 3000 privileged sub/Dockerfile") {
		if !strings.Contains(shown, want) {
			t.Errorf("it lacks %s", want)
		}
	}
	if strings.Count(shown, "true BUILD") != 2 || strings.Count(shown, "\n") > 25 || t.Failed() {
		t.Error(shown)
	}
}

func TestOnlyTheFormatsThatNeedItStartTheReader(t *testing.T) {
	p := newProject(t, "echo FROM a >Dockerfile")
	p.dirs.Bin = t.TempDir()
	p.read(plan.Plan{Services: []plan.Service{{Name: "db"}}})
	made, _ := p.read(plan.Plan{Toolchain: &plan.Toolchain{Dockerfile: "Dockerfile"}})
	if err := AddImage(p.dirs, &made, image.Image{Devcontainer: "[]"}); err != nil {
		t.Error(err)
	}
	needing := composed()
	if _, err := Read(t.Context(), p.dirs, &needing, false); !strings.Contains(fmt.Sprint(err), "lazaret-project is missing") {
		t.Error(err)
	}
}

func TestNoImageCanNameAHostPath(t *testing.T) {
	p := newProject(t, "")
	for _, file := range []string{
		"FROM oci-archive:/home/a.tar", "ARG A=dir\nFROM $A:a", "FROM a\nCOPY --from=docker-daemon:a / /",
		"services: {db: {image: 'dir:/home'}}",
	} {
		p.sh("cat >compose.yaml <<'Y'\n" + file + "\nY")
		asked := plan.Plan{Project: p.root, Toolchain: &plan.Toolchain{Dockerfile: "compose.yaml"}}
		if strings.HasPrefix(file, "services") {
			asked.Toolchain, asked.Compose = nil, composed().Compose
		}
		if _, err := Read(t.Context(), p.dirs, &asked, false); !strings.Contains(fmt.Sprint(err), "not an OCI image") {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func TestAnImagesLabelLiesBeneathTheFile(t *testing.T) {
	p := newProject(t, `echo '{"image": "a", "onCreateCommand": "echo 2", "remoteEnv": {"A": "${containerEnv:A}-file"}}' >d.json`)
	img := image.Image{Devcontainer: `[{"onCreateCommand": "echo 1", "postCreateCommand": "echo 3", "containerEnv": {"A": "label"}}]`}
	for want, setup := range map[string]*plan.Setup{"1 2 3": nil, "1 3 own": {Command: "echo own # instead"}} {
		made, _ := p.read(plan.Plan{Toolchain: &plan.Toolchain{Devcontainer: "d.json"}, Setup: setup})
		if err := AddImage(p.dirs, &made, img); err != nil {
			t.Fatal(err)
		}
		got := strings.Join(strings.Fields(p.sh(made.Setup.Command)), " ")
		if env := Variables(made.Toolchain.Env, nil); got != want || env[len(env)-1].Value != "label-file" {
			t.Errorf("%s, %v", got, env)
		}
	}
}

func TestAPrivateCheckoutGetsTheCommittedDockerfileOnceThatIsAgreed(t *testing.T) {
	p := newProject(t, "echo FROM committed >Dockerfile; commit; echo FROM edited >Dockerfile")
	read := func(branch bool) (image string, r *Reading) {
		got, r := p.read(plan.Plan{Branch: branch, Toolchain: &plan.Toolchain{Dockerfile: "Dockerfile", Context: "."}})
		return got.Toolchain.Images[0], r
	}
	if image, r := read(false); image != "edited" || r.Agree() != nil {
		t.Fatalf("in place it is built on %s", image)
	}
	if image, r := read(true); image != "committed" || len(r.Changed()) != 1 {
		t.Errorf("it is built on %s, and asks about %q", image, r.Changed())
	}
	p.sh("commit; echo FROM by-a-sandbox >Dockerfile")
	if image, r := read(true); image != "edited" || len(r.Changed()) != 0 {
		t.Errorf("after a commit it is built on %s, and asks about %q", image, r.Changed())
	}
}

func TestABrokenImageNameIsTracedToItsVariable(t *testing.T) {
	p := newProject(t, "echo 'services: {db: {image: \"postgres:$TAG\"}}' >compose.yaml; commit; echo TAG=17 >.env")
	asked := composed()
	asked.Project = p.root
	_, err := Read(t.Context(), p.dirs, &asked, false)
	if hint := fail.HintOf(err); !strings.Contains(hint, "TAG: not set") || !strings.Contains(hint, `reveal = [".env"]`) {
		t.Errorf("%v\n%s", err, hint)
	}
}

func TestACopyIsNamedByWhatItHolds(t *testing.T) {
	p := newProject(t, "echo first >init.sql")
	s, cache := newSources(t.Context(), p.dirs, plan.Plan{Project: p.root}), t.TempDir()
	defer s.close()
	found, err := s.find("init.sql")
	if err != nil {
		t.Fatal(err)
	}
	p.sh("echo planted >init.sql") // as between the look into the cache and the copy
	if _, err := s.write([]entry{found}, cache); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"first", "planted"} {
		p.sh("echo " + text + " >init.sql")
		made, err := s.copyOf("init.sql", cache)
		if err != nil || p.sh("cat "+filepath.Join(made, plan.CopyName)) != text+"\n" {
			t.Errorf("the copy of %q is another: %v", text, err)
		}
	}
	if copies, _ := os.ReadDir(cache); len(copies) != 2 {
		t.Errorf("two texts have the copies %v", copies)
	}
}
