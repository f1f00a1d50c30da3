package compose

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"
	"go.yaml.in/yaml/v4"
)

// loaded is a service, merged from all its definitions. Its paths are results of abs.
type loaded struct {
	types.ServiceConfig
	scope
	file  string   // the first that defines it
	keys  []string // all that are written
	lacks []string
}

// outlineKeys decide whether a service is started.
var outlineKeys = []string{
	"profiles", "depends_on", "links", "network_mode", "volumes_from", "image", "build", "scale", "deploy",
}

// outline loads those keys, and what else can be had without a variable. Nothing in it is required.
func (p *Project) outline(name string) (*loaded, error) {
	return p.load(name, false, func(key string, value *yaml.Node, in scope) (*yaml.Node, error) {
		if key == "volumes" {
			value = withoutVariables(value)
		} else if !slices.Contains(outlineKeys, key) {
			return nil, nil
		}
		return withValues(value, func(text string) (string, error) {
			filled, _ := p.substitute(text, in, false) // if it is started after all, whole reports this
			return filled, nil
		})
	})
}

func withoutVariables(list *yaml.Node) *yaml.Node {
	out := *list
	out.Content = slices.DeleteFunc(slices.Clone(list.Content), func(item *yaml.Node) bool {
		return item.Kind != yaml.ScalarNode || strings.Contains(item.Value, "$")
	})
	return &out
}

// whole loads a service, as Docker would. The keys that make no difference here are left out unread.
func (p *Project) whole(name string, unread []string) (*loaded, error) {
	return p.load(name, true, func(key string, value *yaml.Node, in scope) (*yaml.Node, error) {
		if slices.Contains(unread, key) || strings.HasPrefix(key, "x-") {
			return nil, nil
		}
		return p.interpolate(value, in)
	})
}

// filler returns the value of a service's key with its variables filled in, or nil to leave the key out.
type filler func(key string, value *yaml.Node, in scope) (*yaml.Node, error)

// load gives compose-go one small file for each definition of the service, so that it merges them by its own rules.
func (p *Project) load(name string, validate bool, fill filler) (*loaded, error) {
	own := p.defined["services"][name]
	if len(own) == 0 {
		return nil, fmt.Errorf("%s: there is no service %s", strings.Join(p.names, ", "), name)
	}
	s := &loaded{scope: own[0].scope, file: own[0].file}
	var parts []types.ConfigFile
	for _, last := range own {
		chain, err := p.withBases(last, 0)
		if err != nil {
			return nil, fmt.Errorf("%s: service %s: %w", last.file, name, err)
		}
		for _, d := range chain {
			content, err := s.write(name, d, fill)
			if err != nil {
				return nil, fmt.Errorf("%s: service %s: %w", d.file, name, err)
			}
			parts = append(parts, types.ConfigFile{Filename: d.file, Content: content})
		}
	}
	var err error
	if s.ServiceConfig, err = merge(name, parts, s.variables, validate); err != nil {
		return nil, fmt.Errorf("%s: service %s: %w", s.file, name, err)
	}
	if s.Build != nil {
		s.Build.Context = s.abs(s.Build.Context)
	}
	return s, nil
}

func (s *loaded) write(name string, d definition, fill filler) ([]byte, error) {
	if d.node.Kind != yaml.MappingNode && d.node.ShortTag() != "!!null" {
		return nil, errors.New("it must be a mapping")
	}
	part := &yaml.Node{Kind: yaml.MappingNode}
	for key, value := range entries(d.node) {
		if key.Value == "extends" {
			continue
		}
		filled, err := fill(key.Value, value, d.scope)
		if err != nil {
			return nil, err
		}
		if filled != nil {
			part.Content = append(part.Content, key, filled)
			s.keys = append(s.keys, key.Value)
		}
	}
	d.resolvePaths(part)
	return yaml.Marshal(mapping("services", mapping(name, part)))
}

// resolvePaths makes a service's paths absolute, since its definitions may lie in several directories.
func (s scope) resolvePaths(service *yaml.Node) {
	places := []*yaml.Node{shortOr(at(service, "build"), "context")}
	for _, file := range items(at(service, "env_file")) {
		places = append(places, shortOr(file, "path"))
	}
	for _, volume := range items(at(service, "volumes")) {
		if textOf(at(volume, "type")) == types.VolumeTypeBind {
			places = append(places, at(volume, "source"))
		}
		if source, rest, isShort := strings.Cut(volume.Value, ":"); isShort && strings.HasPrefix(source, ".") {
			volume.Value = path.Join(s.dir, source) + ":" + rest
		}
	}
	for _, place := range places {
		if textOf(place) != "" {
			place.Value = s.abs(place.Value)
		}
	}
}

func merge(
	name string, parts []types.ConfigFile, variables map[string]string, validate bool,
) (service types.ServiceConfig, err error) {
	defer func() {
		if fault := recover(); fault != nil { // compose-go asserts types that its schema lets through
			err = fmt.Errorf("a value has the wrong form: %v", fault)
		}
	}()
	details := types.ConfigDetails{ConfigFiles: parts, Environment: types.Mapping(variables).Clone()}
	project, err := loader.LoadWithContext(context.Background(), details, func(o *loader.Options) {
		o.SetProjectName("sandbox", true)
		o.SkipInclude, o.SkipExtends, o.SkipResolveEnvironment, o.SkipResolveLabels = true, true, true, true
		o.SkipValidation, o.SkipConsistencyCheck = !validate, true
		o.ResolvePaths = false
		o.Profiles = []string{"*"}
		// The variables are filled in already. This step still turns a string into a number where one is due.
		o.Interpolate.Substitute = func(text string, _ template.Mapping) (string, error) { return text, nil }
	})
	if err != nil {
		return service, err
	}
	return project.Services[name], nil
}

// field returns what the last file to have it says of a volume, secret or config, and that file's scope.
func (p *Project) field(section, name string, keys ...string) (value string, in scope, found bool, err error) {
	for _, d := range slices.Backward(p.defined[section][name]) {
		node := d.node
		for _, key := range keys {
			node = at(node, key)
		}
		if node != nil {
			value, err = p.substitute(textOf(node), d.scope, true)
			return value, d.scope, true, err
		}
	}
	return "", scope{}, false, nil
}
