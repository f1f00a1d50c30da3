// Package compose takes a sandbox's services from compose files.
//
// It follows include and extends itself, since it can open no file. It chooses the services first, and has compose-go
// load only those. It obeys the keys that are known to stay inside a container, and names all others.
package compose

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/schema"
	"github.com/sirupsen/logrus"
	"go.yaml.in/yaml/v4"

	"lazaret/internal/fail"
	proto "lazaret/internal/proto/launchproject"
)

// standIn is taken for the directory that holds the project, whose real path is none of a file's business.
const standIn = "/lazaret-projects"

// Prepare does all that compose-go needs the system for. Compiling its schema asks for the current directory.
func Prepare() error {
	logrus.SetOutput(io.Discard) // its warnings quote the file, unescaped
	_ = time.Now().String()      // and look up the time zone
	return schema.Validate(map[string]any{})
}

// Project is a set of compose files.
type Project struct {
	names   []string
	files   proto.Files
	root    string // the project's top, beneath standIn
	name    string
	top     scope
	preview bool

	parsed   map[proto.Want][]*yaml.Node
	defined  map[string]map[string][]definition // by section and name; a later one overrides an earlier one
	readings int

	ownHosts string // the line by which services find the one whose place the sandbox takes

	// LeftOut says which services a sandbox has no use for, and why.
	LeftOut []string

	notes []string
	lacks []string // of the files that variables are taken from
	unset map[string]bool
}

// Open reads files, a later one over an earlier one.
func Open(question proto.Environment, names []string, files proto.Files) (*Project, error) {
	p := &Project{
		names: names, files: files, root: path.Join(standIn, strings.ReplaceAll(question.Project, ":", "_")),
		name: loader.NormalizeProjectName(question.Project), preview: question.Preview,
		parsed: map[proto.Want][]*yaml.Node{}, defined: map[string]map[string][]definition{}, unset: map[string]bool{},
	}
	for _, section := range sections {
		p.defined[section] = map[string][]definition{}
	}
	given := map[string]string{}
	for _, variable := range question.Variables {
		given[variable.Name] = variable.Value
	}
	var err error
	if p.top, err = p.scopeOf(path.Join(p.root, path.Dir(names[0])), nil, given); err != nil {
		return nil, err
	}
	for _, name := range names {
		if err := p.add(proto.Want{Name: name}, p.top, 0); err != nil {
			return nil, withAdvice(err)
		}
	}
	if len(p.parsed[proto.Want{Name: names[0]}]) == 0 {
		return nil, withAdvice(errors.New(names[0] + " is empty"))
	}
	return p, nil
}

func withAdvice(err error) error {
	if fail.HintOf(err) != "" {
		return err
	}
	return fail.Hint(err, "correct the file, or leave a service out with project.skip")
}

// Services lists every service of the files.
func (p *Project) Services() []string { return slices.Sorted(maps.Keys(p.defined["services"])) }

func (p *Project) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.notes, note) {
		p.notes = append(p.notes, note)
	}
}

// Notes says where what has been read so far departs from the files.
func (p *Project) Notes() []string {
	for _, note := range p.variableNotes() {
		p.note("%s", note)
	}
	return p.notes
}

func (p *Project) variableNotes() []string {
	notes := slices.Clone(p.lacks)
	if len(p.unset) > 0 {
		notes = append(notes, strings.Join(slices.Sorted(maps.Keys(p.unset)), ", ")+
			": not set, since your own variables are never used; set values in project.env")
	}
	return notes
}
