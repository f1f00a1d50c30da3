package compose

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"go.yaml.in/yaml/v4"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
)

// committedOrExample returns a file, or else the committed example beside it. lack says so in either case, or is "".
func (p *Project) committedOrExample(file string) (text string, found bool, lack string, err error) {
	name, inside := p.inProject(file)
	if !inside {
		return "", false, p.shown(file) + " is not in the project, and is not read", nil
	}
	text, err = p.files.Text(proto.Want{Name: name, Committed: true})
	isPrivate := errors.Is(err, proto.ErrPrivate)
	if !isPrivate && !errors.Is(err, fs.ErrNotExist) {
		return text, true, "", err
	}
	advice := ""
	if isPrivate {
		advice = "; " + proto.RevealAdvice(name)
	}
	for _, ending := range proto.ExampleEndings {
		example, err := p.files(proto.Want{Name: name + ending, Committed: true})
		if err != nil || !example.Missing {
			return example.Text, true, name + " is not committed, so " + name + ending + " stands in" + advice, err
		}
	}
	if isPrivate {
		return "", false, name + " is not committed, or is hidden, so it is not read" + advice, nil
	}
	return "", false, "", nil
}

// readEnvFile adds the variables of a file to into. It returns what the user should know of it, or "".
func (p *Project) readEnvFile(file types.EnvFile, into, outer map[string]string) (lack string, err error) {
	text, found, lack, err := p.committedOrExample(file.Path)
	switch {
	case err != nil:
		return "", err
	case !found && lack == "" && bool(file.Required):
		return p.shown(file.Path) + " does not exist; commit it, or set its variables under environment", nil
	case file.Format == "raw":
		for line := range strings.SplitSeq(text, "\n") {
			name, value, isEntry := strings.Cut(strings.TrimLeft(line, " \t"), "=")
			if isEntry && !strings.HasPrefix(name, "#") {
				into[name] = value
			}
		}
		return lack, nil
	}
	lookUp := func(name string) (string, bool) {
		value, isSet := outer[name]
		return value, isSet
	}
	if err := dotenv.ParseWithFormat(strings.NewReader(text), p.shown(file.Path), into, lookUp, file.Format); err != nil {
		return "", fail.Hint(err, "write each line as NAME=VALUE")
	}
	return lack, nil
}

// variablesOf returns those that fill in the files of a directory: outer, and beneath them envFiles or else its .env.
func (p *Project) variablesOf(dir string, envFiles []string, outer map[string]string) (map[string]string, error) {
	isNamed := len(envFiles) > 0
	if !isNamed {
		envFiles = []string{path.Join(dir, ".env")}
	}
	variables := map[string]string{}
	for _, file := range envFiles {
		lack, err := p.readEnvFile(types.EnvFile{Path: file, Required: types.OptOut(isNamed)}, variables, outer)
		if err != nil {
			return nil, err
		}
		if lack != "" {
			p.lacks = append(p.lacks, lack)
		}
	}
	maps.Copy(variables, outer)
	return variables, nil
}

// substitute fills in one value. If it counts, the variables that it lacks are remembered.
func (p *Project) substitute(text string, in scope, counts bool) (string, error) {
	if !strings.Contains(text, "$") {
		return text, nil
	}
	standIns := map[string]string{"COMPOSE_PROJECT_NAME": p.name, "PWD": p.root}
	lookUp := func(name string) (string, bool) {
		if value, isSet := in.variables[name]; isSet {
			return value, true
		}
		value, isSet := standIns[name]
		return value, isSet
	}
	for name, variable := range template.ExtractVariables(map[string]any{"": text}, template.DefaultPattern) {
		_, isSet := lookUp(name)
		hasDefault := strings.Contains(text, name+"-") || strings.Contains(text, name+":-")
		if _, isGiven := p.given[name]; counts && !isGiven && standIns[name] == "" {
			p.usesVariables = true
		}
		if !isSet && counts && !hasDefault && variable.PresenceValue == "" {
			p.unset[name] = true
		}
		if !isSet && variable.Required && (p.preview || !counts) {
			standIns[name] = "0" // it passes for a port, a tag and a name alike
		}
	}
	value, err := template.Substitute(text, lookUp)
	if _, isMissing := errors.AsType[*template.MissingRequiredError](err); isMissing {
		advice := slices.Concat([]string{"set it in project.env, since your own variables are never used"}, p.lacks)
		err = fail.Hint(err, strings.Join(advice, "\n"))
	}
	return value, err
}

func (p *Project) interpolate(n *yaml.Node, in scope) (*yaml.Node, error) {
	return withValues(n, func(text string) (string, error) { return p.substitute(text, in, true) })
}

// environment returns a service's variables: those of its env_file, and over them those of environment.
func (p *Project) environment(s *loaded) ([]plan.Variable, error) {
	values := map[string]string{}
	for _, file := range s.EnvFiles {
		lack, err := p.readEnvFile(file, values, s.variables)
		if err != nil {
			return nil, err
		}
		if lack != "" {
			s.lacks = append(s.lacks, lack)
		}
	}
	for name, value := range s.Environment {
		if value != nil { // nil: it was to come from the host
			values[name] = *value
		}
	}
	return Variables(values), nil
}

// ReadEnvFile reads the file of an --env-file, which is relative to the project and has no quotes or variables.
func ReadEnvFile(project, name string, files proto.Files) (variables []plan.Variable, lack string, err error) {
	p := Project{root: path.Join(standIn, project), files: files}
	values := map[string]string{}
	file := types.EnvFile{Path: scope{dir: p.root}.abs(name), Required: true, Format: "raw"}
	lack, err = p.readEnvFile(file, values, nil)
	return Variables(values), lack, err
}

// Variables lists values by name.
func Variables(values map[string]string) []plan.Variable {
	all := []plan.Variable{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		all = append(all, plan.Variable{Name: name, Value: values[name]})
	}
	return all
}
