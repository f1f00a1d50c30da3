package survey

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/config"
)

var bin string // holds lazaret-project

func TestMain(m *testing.M) {
	var err error
	if bin, err = os.MkdirTemp("", "bin"); err != nil {
		panic(err)
	}
	build := exec.Command("go", "build", "-o", bin, "../../../cmd/lazaret-project")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if printed, err := build.CombinedOutput(); err != nil {
		panic(string(printed))
	}
	status := m.Run()
	_ = os.RemoveAll(bin)
	os.Exit(status)
}

func project(t *testing.T, files map[string]string) Findings {
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(content), 0o644) != nil {
			t.Fatal("cannot write ", name)
		}
	}
	return Project(root)
}

func valid(t *testing.T, text string) {
	t.Helper()
	var settings struct{ Project struct{ Setup, Test string } }
	_, _ = toml.Decode(text, &settings)
	if output, err := exec.Command("sh", "-nc", settings.Project.Setup+"\n"+settings.Project.Test).CombinedOutput(); err != nil {
		t.Errorf("%s in\n%s", output, text)
	}
	if err := config.Builtin(dirs.Dirs{}).Apply(config.File{Path: "lazaret.toml", Data: []byte(text)}); err != nil {
		t.Errorf("%v in\n%s", err, text)
	}
}

// workspace has two packages, of which one imports a file of the other.
func workspace(scripts, exported string) map[string]string {
	return map[string]string{
		"package.json":   `{"workspaces": ["a", "b"], "scripts": {` + scripts + `}}`,
		"a/package.json": `{"name": "a", "exports": {".": "` + exported + `"}}`,
		"b/package.json": `{"name": "b", "dependencies": {"a": "*"}}`,
	}
}

func TestSettings(t *testing.T) {
	const container = ".devcontainer/devcontainer.json"
	for _, c := range []struct {
		files       map[string]string
		want, avoid string
	}{
		{map[string]string{"go.mod": "", "compose.yaml": "", ".env.sample": ""}, `test = "{ [ -e .env ] | { cp .env.sample .env; }; } && go test`, ".example"},
		{map[string]string{"go.mod": "", ".env.example": ""}, `test = "go test`, ".env"},
		{
			map[string]string{"package.json": `{"workspaces": ["apps/**", "../a", "!b"]}`, "package-lock.json": "", "docker-compose.yml": "",
				"apps/a/b/package.json": "\ufeff" + `{"scripts": {"test": "a"}}`, ".env": "A=b"},
			`compose = "docker-compose.yml"|setup = "npm ci"|["package-lock.json", "package.json", "apps/*/*/package.json"]|npm test --workspaces`, "hide",
		},
		{
			map[string]string{"package.json": `{"scripts": {"test": "echo \"Error: no test specified\""}}`, "pnpm-lock.yaml": "lockfileVersion: '6.0'",
				"pnpm-workspace.yaml": "packages:\r\n  # all\r\n  - 'packages/*'\r\n\r\n  - cli\r\nother:\r\n  - no", "packages/a/package.json": "",
				"cli/package.json": "", "no/package.json": ""},
			`pnpm@8 |pnpm install --frozen|"packages/*/package.json", "cli/package.json"]|"~/.local/bin"`, "test =",
		},
		{map[string]string{"package.json": `{"packageManager": "yarn@4.1.0+sha512.a"}`, "yarn.lock": "", "pnpm-lock.yaml": ""}, "cli-dist@4.1.0 |--immutable", "pnpm"},
		{map[string]string{"package.json": `{"packageManager": "yarn@1; a", "scripts": {"test": "a"}}`, "yarn.lock": ""}, "yarn@1 |CI=true yarn test", "; a"},
		{map[string]string{"package.json": `{"workspaces": {"packages": ["a"]}}`, "bun.lock": "", "a/package.json": ""}, "--allow-scripts=bun|bun install|a/package.json", "npm ci"},
		{
			map[string]string{"go.mod": "module a\r\n\r\ngo 1.26.3\r\n", "requirements.txt": "", "requirements-dev.txt": "pytest"},
			`golang:1.26"|image_provides = ["go"]|python3-venv|-r requirements-dev.txt &&|-exec true ./...|pytest && go test ./...`, "go.sum",
		},
		{map[string]string{"package.json": "", ".nvmrc": "20", "requirements.txt": ""}, `node:20"|python3-venv`, "image_provides"},
		{map[string]string{"package.json": "", ".nvmrc": "20", "go.mod": ""}, `golang:1"|recommends npm`, "node:20"},
		{map[string]string{"go.mod": "", ".gitmodules": ""}, `setup = "{ git submodule status|[".gitmodules", "go.mod"]`, "apt-get"},
		{workspace(`"build": "a", "test": "b"`, "./dist/a.js"), `test = "{ npm run build |; } && CI=true npm test"`, "--workspaces"},
		{workspace(`"build": "a", "test": "b"`, "./src/a.js"), `test = "CI=true npm test"`, "build"},
		{workspace(`"build": "a", "test": "b", "pretest": "npm run build"`, "./dist/a.js"), `test = "CI=true npm test"`, "build"},
		{map[string]string{"Gemfile.lock": "", "Gemfile": `ruby file: ".ruby-version"`, ".ruby-version": "ruby-3.2.2\n"}, `ruby:3.2.2"`, "apt-get"},
		{map[string]string{"go.work": "", "cmd/a/go.mod": ""}, `"*/*/go.mod"|-exec true $(go list -m`, "download"},
		{map[string]string{"go.work": "go 1.13", "Dockerfile": ""}, `golang:1"|go test $(go list -m`, "dockerfile"},
		{
			map[string]string{"uv.lock": "", "Dockerfile": "", "pyproject.toml": "[project.optional-dependencies]\ntest = []\n[dependency-groups]\ntests = ['pytest']\ndocs = []"},
			`#dockerfile = |uv sync --frozen --all-packages --group tests --extra test|-m pytest`, "docs",
		},
		{map[string]string{"poetry.lock": "", "pyproject.toml": "[tool.poetry.group.test]", "manage.py": ""}, "poetry install --no-root --with test &&|--only-root |manage.py test", "uv "},
		{map[string]string{"pyproject.toml": "[project]\n[dependency-groups]\ndev = []"}, "-e '.' --group dev", "test ="},
		{map[string]string{"Cargo.toml": "", "pyproject.toml": "[tool.ruff]"}, "cargo test --workspace --no-run", "venv"},
		{map[string]string{"pom.xml": "<java.version>17</java.version>", "a/pom.xml": ""}, `temurin-17"|"*/pom.xml"|mvn -B`, "cd a"},
		{map[string]string{"build.gradle.kts": "jvmToolchain(24)", "gradlew": ""}, `temurin-25"|sh gradlew --no-daemon testClasses`, "mvn"},
		{
			map[string]string{"backend/uv.lock": "", "frontend/package.json": "", "docs/package.json": "", "$(docs)/package.json": ""},
			`(cd frontend && npm install|(cd backend && uv sync|"frontend/node_modules/.bin", "backend/.venv/bin"`, "docs",
		},
		{
			map[string]string{container: `{"image": "a", "postCreateCommand": "yarn"}`, "package.json": "", "yarn.lock": "", "go.mod": ""},
			`devcontainer = "` + container + `"|setup_inputs = ["yarn.lock", "package.json", "go.mod"]`, "setup =",
		},
		{
			map[string]string{container: `{"dockerComposeFile": "../compose.yml", "service": "a"}`, "compose.yml": "services: {a: {image: a}}"},
			"devcontainer = ", "compose =",
		},
		{map[string]string{".devcontainer/\"b\"/devcontainer.json": "broken"}, `devcontainer = ".devcontainer/\"b\"/devcontainer.json"`, "setup"},
	} {
		text := project(t, c.files).Settings(dirs.Dirs{Bin: bin})
		valid(t, text)
		for want := range strings.SplitSeq(c.want, "|") {
			if !strings.Contains(text, want) || strings.Contains(text, c.avoid) {
				t.Errorf("want %s and no %s in\n%s", want, c.avoid, text)
			}
		}
	}
}

func TestNothingIsProposedForNothing(t *testing.T) {
	if found := project(t, map[string]string{"README": "", "Dockerfile": ""}); len(found.Files) > 0 {
		t.Errorf("found %q", found.Files)
	}
}
