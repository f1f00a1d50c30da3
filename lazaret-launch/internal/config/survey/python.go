package survey

import (
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// pyproject is what counts of a pyproject.toml.
type pyproject struct {
	Project *struct {
		Extras map[string]toml.Primitive `toml:"optional-dependencies"`
	}
	Groups map[string]toml.Primitive `toml:"dependency-groups"`
	Tool   struct {
		Poetry *struct{ Group, Extras map[string]toml.Primitive }
	}
}

// forTests returns, for each usual name of what the tests need that sets has, that name after prefix.
func forTests(prefix string, sets ...map[string]toml.Primitive) (words []string) {
	for _, name := range []string{"dev", "test", "tests", "testing"} {
		if slices.ContainsFunc(sets, func(set map[string]toml.Primitive) bool { _, has := set[name]; return has }) {
			words = append(words, prefix+name)
		}
	}
	return words
}

var requirementFiles = []string{
	"requirements.txt", "requirements-dev.txt", "requirements_dev.txt", "dev-requirements.txt",
	"requirements-test.txt", "requirements_test.txt", "test-requirements.txt",
	"requirements/dev.txt", "requirements/local.txt", "requirements/test.txt", "requirements/tests.txt",
	"tests/requirements.txt",
}

const makeVenv = "python3 -m venv .venv && "

// pythonTool installs a package manager apart from the project's packages.
func pythonTool(name string) []string {
	home := "~/.local/share/" + name + "-venv"
	return []string{unless("command -v "+name+" >/dev/null", fmt.Sprintf(
		"python3 -m venv %s && %[1]s/bin/pip install -q %s && mkdir -p %s && ln -sf %[1]s/bin/%[2]s %[3]s",
		home, name, userBin))}
}

func python(f folder) stack {
	var p pyproject
	_, _ = toml.Decode(f.text("pyproject.toml"), &p) // a mistake in it is for the installer to report
	var extras, poetryExtras, poetryGroups map[string]toml.Primitive
	if p.Project != nil {
		extras = p.Project.Extras
	}
	if p.Tool.Poetry != nil {
		poetryExtras, poetryGroups = p.Tool.Poetry.Extras, p.Tool.Poetry.Group
	}
	s := stack{
		inputs: append([]string{"pyproject.toml", "setup.py", "setup.cfg", "Pipfile", ".python-version"},
			requirementFiles...),
		path: []string{".venv/bin", userBin}, programs: []string{"pip3"}, packages: "python3-pip python3-venv",
	}
	var words []string
	switch {
	case f.has("uv.lock"):
		s.marker, s.tools = "uv.lock", pythonTool("uv")
		words = slices.Concat([]string{"uv sync --frozen --all-packages"},
			forTests("--group ", p.Groups), forTests("--extra ", extras))
	case f.has("poetry.lock") || p.Tool.Poetry != nil:
		s.marker, s.tools = f.first("poetry.lock", "pyproject.toml"), pythonTool("poetry")
		// From version 2, Poetry fails at an application that is no package, unless its file says so.
		const install = "VIRTUAL_ENV=$PWD/.venv poetry install"
		words = slices.Concat([]string{makeVenv + install + " --no-root"},
			forTests("--with ", poetryGroups, p.Groups), forTests("--extras ", extras, poetryExtras),
			[]string{"&&", warm(install + " --only-root")})
	case f.has("Pipfile.lock"):
		s.marker, s.tools = "Pipfile.lock", pythonTool("pipenv")
		words = []string{makeVenv + "VIRTUAL_ENV=$PWD/.venv pipenv sync --dev"}
	default:
		s.path = s.path[:1]
		s.marker, words = pipInstall(f, p, extras)
	}
	s.setup = strings.Join(words, " ")
	s.test = pythonTest(f, append(s.inputs, s.marker))
	return s
}

func pipInstall(f folder, p pyproject, extras map[string]toml.Primitive) (marker string, words []string) {
	words = []string{makeVenv + ".venv/bin/pip install"}
	groups := forTests("--group ", p.Groups)
	if len(groups) > 0 {
		words = append(words, "-q 'pip>=25.1' && .venv/bin/pip install")
	}
	for _, name := range requirementFiles {
		if f.has(name) {
			words = append(words, "-r "+name)
		}
	}
	marker = f.first(requirementFiles...)
	switch isPackage := f.find("pyproject.toml", `(?m)^(\[build-system\])`) != ""; {
	case p.Project != nil && (isPackage || marker == ""):
		marker = "pyproject.toml"
		words = append(words, strings.ReplaceAll("-e '.["+strings.Join(forTests("", extras), ",")+"]'", "[]", ""))
	case f.has("setup.py"):
		marker = "setup.py"
		words = append(words, "-e '.[dev,test,tests,testing]'") // pip passes over those that it lacks
	}
	return marker, append(words, groups...)
}

func pythonTest(f folder, files []string) string {
	switch {
	case slices.ContainsFunc(files, func(name string) bool { return f.find(name, `(pytest)`) != "" }):
		return ".venv/bin/python -m pytest"
	case f.has("manage.py"):
		return ".venv/bin/python manage.py test"
	case f.has("test_*.py") || f.has("tests/__init__.py") && f.has("tests/test*.py"):
		return ".venv/bin/python -m unittest"
	}
	return ""
}
