package compose

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"go.yaml.in/yaml/v4"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
)

// committedOrExample returns a file, or else the committed example beside it. lack says so in either case, or is "".
// No example stands in for a file that need not exist, and does not.
func (p *Project) committedOrExample(file types.EnvFile) (text, lack string, err error) {
	name, inside := p.inProject(file.Path)
	if !inside {
		return "", p.shown(file.Path) + " is not in the project, and is not read", nil
	}
	own, err := p.files(proto.Want{Name: name, Committed: true})
	if err != nil || !own.Missing || !own.Private && !bool(file.Required) {
		return own.Text, "", err
	}
	advice := ""
	if own.Private {
		advice = "; " + proto.RevealAdvice(name)
	}
	for _, ending := range proto.ExampleEndings {
		example, err := p.files(proto.Want{Name: name + ending, Committed: true})
		if err != nil || !example.Missing {
			return example.Text, name + " is not committed, so " + name + ending + " stands in" + advice, err
		}
	}
	if own.Private {
		return "", name + " is not committed, or is hidden, so it is not read" + advice, nil
	}
	return "", name + doesNotExist, nil
}

const doesNotExist = " does not exist; commit it, or set its variables in the compose file"

// readEnvFile adds the variables of a file to into. It returns what the user should know of it, or "".
func (p *Project) readEnvFile(file types.EnvFile, into, outer map[string]string) (lack string, err error) {
	text, lack, err := p.committedOrExample(file)
	switch {
	case err != nil:
		return "", err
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
	err = dotenv.ParseWithFormat(strings.NewReader(text), p.shown(file.Path), into, lookUp, file.Format)
	if err != nil {
		return "", fail.Hint(err, "write each line as NAME=VALUE")
	}
	return lack, nil
}

// scopeOf gives the files of a directory their variables: outer, and beneath them those of envFiles or else its .env.
func (p *Project) scopeOf(dir string, envFiles []string, outer map[string]string) (scope, error) {
	in := scope{dir: dir, variables: map[string]string{}}
	if len(envFiles) == 0 {
		dotEnv := path.Join(dir, ".env")
		name, inside := p.inProject(dotEnv)
		if !inside {
			name = ".env"
		}
		file, err := p.files(proto.Want{Name: name, Committed: true})
		switch {
		case err != nil:
			return in, err
		case file.Missing:
			in.isPrivate = file.Private
			in.example = sync.OnceValue(func() map[string]string { return p.example(dotEnv, outer) })
		default:
			envFiles = []string{dotEnv}
		}
	}
	for _, file := range envFiles {
		lack, err := p.readEnvFile(types.EnvFile{Path: file, Required: true}, in.variables, outer)
		if err != nil {
			return in, err
		}
		if lack != "" {
			p.lacks = append(p.lacks, lack)
		}
	}
	maps.Copy(in.variables, outer)
	return in, nil
}

// example reads the example of a .env that is not committed. One that is no valid env file gives what it can.
func (p *Project) example(dotEnv string, outer map[string]string) map[string]string {
	values := map[string]string{}
	lack, _ := p.readEnvFile(types.EnvFile{Path: dotEnv, Required: true}, values, outer)
	if lack != "" && !strings.HasSuffix(lack, doesNotExist) {
		p.lacks = append(p.lacks, lack)
	}
	return values
}

// fromExample is for a variable that has neither a value nor a default. A default outranks the example, as it does for
// the project's own programs.
func (s scope) fromExample(name string) (value string, isSet bool) {
	if s.example != nil {
		value, isSet = s.example()[name]
	}
	return value, isSet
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
		if _, isSet := lookUp(name); isSet {
			continue
		}
		hasDefault := strings.Contains(text, "{"+name+"-") || strings.Contains(text, "{"+name+":-") ||
			variable.PresenceValue != ""
		if counts && (!hasDefault || in.isPrivate) { // looking also tells the user that their .env is not read
			value, isSet := in.fromExample(name)
			if isSet && !hasDefault {
				standIns[name] = value
				continue
			}
		}
		if counts && !hasDefault {
			p.unset[name] = true
		}
		if variable.Required && (p.preview || !counts) {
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
		if value != nil {
			values[name] = *value
		} else if _, isSet := values[name]; !isSet { // it was to come from the host, or from .env
			if example, isSet := s.fromExample(name); isSet {
				values[name] = example
			}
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
