package compose

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"lazaret/internal/fail"
	proto "lazaret/internal/proto/launchproject"
)

// scope is what the paths and variables of a file are relative to.
type scope struct {
	dir       string // absolute, beneath standIn
	variables map[string]string
	example   func() map[string]string // nil unless the directory's .env is not committed
	isPrivate bool                     // the user has such a .env
}

// definition is what one file says of a service, a volume, a secret or a config. Nothing in it is interpolated yet.
type definition struct {
	scope
	file     string
	node     *yaml.Node
	siblings *yaml.Node // the section that it is in
}

// sections are the keys at the top of a file that define things by name.
var sections = []string{"services", "volumes", "secrets", "configs"}

// idleAtTheTop are the others. All services share one network.
var idleAtTheTop = []string{"name", "version", "networks", "include", "models", "jobs"}

// documents parses a file once, however often it is named.
func (p *Project) documents(want proto.Want) ([]*yaml.Node, error) {
	if documents, known := p.parsed[want]; known {
		return documents, nil
	}
	text, err := p.files.Text(want)
	if errors.Is(err, proto.ErrPrivate) {
		return nil, fail.Hint(fmt.Errorf("%s: %w", want.Name, err), "commit it, or "+proto.RevealAdvice(want.Name))
	} else if err != nil {
		return nil, err
	}
	if p.parsed[want], err = parse(text); err != nil {
		if strings.ContainsAny(text, "\u00a0\u2018\u2019\u201c\u201d") {
			err = fail.Hint(err, "it holds curly quotes or no-break spaces, as text from a web page may; retype them")
		}
		return nil, fmt.Errorf("%s: %w", want.Name, err)
	}
	return p.parsed[want], nil
}

// add lays a file, and those that it includes, over what is defined so far.
func (p *Project) add(want proto.Want, in scope, depth int) error {
	p.readings++
	if depth > maxNesting || p.readings > maxReadings {
		return fmt.Errorf("%s: include goes round in a circle, or names too many files", want.Name)
	}
	documents, err := p.documents(want)
	if err != nil {
		return err
	}
	for _, top := range documents {
		for _, entry := range items(at(top, "include")) {
			if err := p.include(want.Name, entry, in, depth); err != nil {
				return err
			}
		}
		if err := p.define(want.Name, top, in); err != nil {
			return fmt.Errorf("%s: %w", want.Name, err)
		}
	}
	return nil
}

func (p *Project) define(file string, top *yaml.Node, in scope) error {
	for key, section := range entries(top) {
		switch name := key.Value; {
		case name == "name" && slices.Contains(p.names, file):
			p.name, _ = p.substitute(textOf(section), in, false)
		case slices.Contains(idleAtTheTop, name) || strings.HasPrefix(name, "x-"):
		case !slices.Contains(sections, name):
			return fmt.Errorf("line %d: %q is not a key of a compose file", key.Line, name)
		case section.Kind != yaml.MappingNode && section.ShortTag() != "!!null":
			return fmt.Errorf("line %d: %s must be a mapping", key.Line, name)
		default:
			defined := p.defined[name]
			for entry, node := range entries(section) {
				if node.Tag == "!reset" || node.Tag == "!override" {
					delete(defined, entry.Value)
				}
				if node.Tag != "!reset" {
					defined[entry.Value] = append(defined[entry.Value], definition{in, file, node, section})
				}
			}
		}
	}
	if len(p.defined["services"]) > maxServices {
		return fmt.Errorf("there are more than %d services", maxServices)
	}
	return nil
}

// include adds the files of one entry, which have a directory and a .env of their own.
func (p *Project) include(file string, entry *yaml.Node, outer scope, depth int) error {
	entry, err := p.interpolate(entry, outer)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	var names []string
	for _, written := range items(shortOr(entry, "path")) {
		name, inside := p.inProject(outer.abs(written.Value))
		if !inside || strings.Contains(written.Value, "://") {
			p.note("not obeyed: include (%s), which is not in the project", written.Value)
			return nil
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return fmt.Errorf("%s: line %d: an entry of include needs a path", file, entry.Line)
	}
	dir := path.Join(p.root, path.Dir(names[0]))
	if written := textOf(at(entry, "project_directory")); written != "" {
		dir = outer.abs(written)
	}
	var envFiles []string
	for _, written := range items(at(entry, "env_file")) {
		envFiles = append(envFiles, outer.abs(written.Value))
	}
	inner, err := p.scopeOf(dir, envFiles, outer.variables)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := p.add(proto.Want{Name: name, Committed: true}, inner, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// withBases returns the definitions that d extends, and then d.
func (p *Project) withBases(d definition, depth int) ([]definition, error) {
	extends := at(d.node, "extends")
	if extends == nil {
		return []definition{d}, nil
	}
	extends, err := p.interpolate(extends, d.scope)
	if err != nil {
		return nil, err
	}
	if depth > maxNesting {
		return nil, errors.New("extends goes round in a circle")
	}
	base, name := d, textOf(shortOr(extends, "service"))
	if file := textOf(at(extends, "file")); file != "" {
		if base, err = p.servicesOf(d.abs(file), d); err != nil {
			return nil, err
		}
	}
	if base.node = at(base.siblings, name); base.node == nil {
		return p.includedBase(name, base, d)
	}
	bases, err := p.withBases(base, depth+1)
	return append(bases, d), err
}

// includedBase is for a service that extends one which an included file defines.
func (p *Project) includedBase(name string, in, d definition) ([]definition, error) {
	others := p.defined["services"][name]
	isExtending := func(other definition) bool { return at(other.node, "extends") != nil }
	if in.file != d.file || len(others) == 0 || slices.ContainsFunc(others, isExtending) {
		return nil, fmt.Errorf("it extends %q, which is not a service of %s", name, in.file)
	}
	return append(slices.Clone(others), d), nil
}

// servicesOf returns the services of the file that from extends, as the siblings of a definition.
func (p *Project) servicesOf(file string, from definition) (definition, error) {
	name, inside := p.inProject(file)
	if !inside {
		return definition{}, fail.New("it extends "+file+", which is not in the project", "move the file there")
	}
	documents, err := p.documents(proto.Want{Name: name, Committed: !slices.Contains(p.names, name)})
	if err == nil && len(documents) == 0 {
		err = errors.New(name + " is empty")
	}
	if err != nil {
		return definition{}, err
	}
	in := from.scope
	in.dir = path.Dir(file)
	return definition{scope: in, file: name, siblings: at(documents[0], "services")}, nil
}

// abs resolves a path of the host as Docker would, if the project lay at its stand-in.
func (s scope) abs(name string) string {
	if path.IsAbs(name) || strings.HasPrefix(name, "~") || strings.Contains(name, "://") {
		return path.Clean(name)
	}
	return path.Join(s.dir, name)
}

// inProject turns a result of abs into a path that is relative to the project.
func (p *Project) inProject(name string) (relative string, inside bool) {
	rest, inside := strings.CutPrefix(path.Clean(name)+"/", p.root+"/")
	return path.Clean(rest), inside
}

// shown writes a result of abs for a person.
func (p *Project) shown(name string) string {
	if relative, inside := p.inProject(name); inside {
		return relative
	}
	return strings.Replace(name, standIn, "..", 1)
}
