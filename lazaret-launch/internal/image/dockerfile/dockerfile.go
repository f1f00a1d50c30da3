// Package dockerfile reads a project's Dockerfile as Docker does, and writes it again in a form that gives Podman
// nothing to interpret on the host.
//
// Only RUN happens in a sandbox. Podman itself carries out the rest, and would read host paths for FROM oci:/path,
// run git for ADD, and follow an image's symlinks for a mount. So the new text is made from a list of what is safe:
// images are ids, no variable is left, sources are plain paths in a copy of the context, and each instruction is one
// line. What else a RUN needs is in a buildstep.Step.
package dockerfile

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"lazaret/internal/fail"
)

// The folders of the context that the new text is built in.
const (
	ProjectDir = "project" // what the file's own context holds
	InlineDir  = "inline"  // the here-documents of COPY
)

// Options are what a build's command line would say.
type Options struct {
	Args   map[string]string
	Target string // the stage to build; "" is the last
	// Bases describes each of Images. Without it, a Recipe only says what the file asks for, and cannot be built.
	Bases map[string]Base
	// Service keeps what says how the image is run. For a project's own image the profile decides that.
	Service bool
}

// Base is what an image hands on to a stage that starts from it.
type Base struct {
	ID, Dir              string
	Env, Shell, Triggers []string
}

// Recipe is a Dockerfile, reduced to the stages that its target needs.
type Recipe struct {
	Images   []string          // to be looked up, and checked as names first
	Sources  []string          // clean patterns in the context, which steps read
	Inline   map[string]string // the content of files, by their path under InlineDir
	Commands []string          // all that is run or downloaded, for a person; not escaped
	Skipped  []string          // notes on what is not obeyed

	bases  map[string]Base
	stages []*stage // each after those that it needs
}

// origin is what a stage starts from or copies from: an earlier stage, an image, or neither for scratch.
type origin struct {
	stage *stage
	image string
}

// section is a FROM and the instructions after it.
type section struct {
	name   string
	from   instruction
	body   []instruction
	result *stage // nil until it is needed
}

type parser struct {
	Options
	Recipe
	syntax   syntax
	globals  variables
	sections []*section
	size     int // of all that steps hold
}

// Parse reads text, whose lines end in LF. name is for errors.
func Parse(name, text string, o Options) (*Recipe, error) {
	p := parser{Options: o, Recipe: Recipe{Inline: map[string]string{}, bases: o.Bases}}
	if err := p.divide(text); err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	target := len(p.sections) - 1
	if target < 0 {
		return nil, fail.New(name+" has no FROM", "start it with the image to build on")
	}
	if o.Target != "" {
		target = p.named(o.Target, len(p.sections))
	}
	if target < 0 {
		return nil, fail.New(name+" has no stage named "+quoted(o.Target), "correct build.target")
	}
	last, err := p.evaluate(target)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", name, err)
	}
	last.finish(o.Service)
	if len(p.Images) > maxImages || len(p.Sources) > maxSources {
		return nil, fail.New(fmt.Sprintf("%s names more than %d images or %d files", name, maxImages, maxSources),
			"name fewer")
	}
	return &p.Recipe, nil
}

// divide finds the stages, and the arguments that come before them.
func (p *parser) divide(text string) error {
	instructions, syntax, err := scan(text)
	if err != nil {
		return err
	}
	p.syntax, p.globals = syntax, p.platformArgs()
	for _, in := range instructions {
		x := p.expander(p.globals)
		switch words := syntax.split(in.rest); {
		case in.name == "FROM" && len(words) == 1:
			p.sections = append(p.sections, &section{from: in})
		case in.name == "FROM" && len(words) == 3 && strings.EqualFold(words[1], "AS"):
			p.sections = append(p.sections, &section{from: in, name: words[2]})
		case in.name == "FROM":
			x.fail(fail.New("FROM takes one image", "write FROM IMAGE, or FROM IMAGE AS NAME"))
		case len(p.sections) > 0:
			last := p.sections[len(p.sections)-1]
			last.body = append(last.body, in)
		case in.name == "ARG":
			p.readArgs(x, in)
		default:
			x.fail(fail.New(quoted(in.name)+" comes before FROM", "start with the image to build on"))
		}
		if x.err != nil {
			return lineError{in.place, x.err}
		}
	}
	return nil
}

func (p *parser) expander(known variables) *expander {
	return &expander{syntax: p.syntax, known: known}
}

func (p *parser) platformArgs() variables {
	args := variables{"TARGETSTAGE": cmp.Or(p.Target, "default")}
	for _, side := range []string{"BUILD", "TARGET"} {
		args[side+"OS"] = "linux"
		args[side+"ARCH"] = runtime.GOARCH
		args[side+"PLATFORM"] = "linux/" + runtime.GOARCH
		args[side+"VARIANT"] = ""
		args[side+"OSVERSION"] = ""
	}
	return args
}

// named returns the index of the stage of that name among the first count, or -1.
func (p *parser) named(name string, count int) int {
	for i, s := range slices.Backward(p.sections[:count]) {
		if s.name != "" && strings.EqualFold(s.name, name) {
			return i
		}
	}
	return -1
}

// evaluate works out a stage and those that it needs. As in Docker, no other stage can be wrong.
func (p *parser) evaluate(index int) (*stage, error) {
	section := p.sections[index]
	if section.result != nil {
		return section.result, nil
	}
	s, triggers, err := p.start(index)
	if err != nil {
		return nil, at(section.from, err)
	}
	for _, in := range slices.Concat(triggers, section.body) {
		x := p.expander(s.known)
		if err := p.readStep(s, x, in); err != nil {
			return nil, at(in, err)
		}
		// The variable may be one of an image that has not been looked at yet.
		s.unsure = s.unsure || x.missed && p.Bases == nil
		if x.err != nil && !s.unsure {
			return nil, at(in, x.err)
		}
		if p.size > maxRecipe {
			return nil, at(in, fail.New(fmt.Sprintf("the steps grow beyond %d MiB", maxRecipe>>20),
				"set fewer variables"))
		}
	}
	section.result = s
	p.stages = append(p.stages, s)
	return s, nil
}

// at gives an error its place, unless it comes from another stage.
func at(in instruction, err error) error {
	if _, placed := err.(lineError); placed { //nolint:errorlint // nothing wraps it on the way
		return err
	}
	return lineError{in.place, err}
}

// start reads a FROM, and returns the ONBUILD instructions that it sets off.
// Its one flag is --platform, and gVisor runs only this machine's.
func (p *parser) start(index int) (*stage, []instruction, error) {
	in := p.sections[index].from
	x := p.expander(p.globals)
	written, _ := p.syntax.cutWord(in.rest)
	name := x.word(written)
	if name == "" {
		x.fail(fail.New(quoted(written)+" is empty", "give its ARG a default, before the first FROM"))
	}
	if x.err != nil {
		return nil, nil, x.err
	}
	from, err := p.find(name, index)
	if err != nil {
		return nil, nil, err
	}
	if parent := from.stage; parent != nil {
		s := &stage{index: index, from: from, state: parent.state}
		s.known, s.env, s.running = maps.Clone(s.known), maps.Clone(s.env), slices.Clone(s.running)
		return s, parent.triggers, nil
	}
	var triggers []instruction
	for _, text := range p.Bases[from.image].Triggers {
		read, _, err := scan("ONBUILD " + text)
		if err != nil || len(read) != 1 {
			return nil, nil, fail.New(name+" has an ONBUILD step that cannot be read: "+quoted(text),
				"choose another image")
		}
		read[0].trigger.place = in.place + ": ONBUILD of " + name
		triggers = append(triggers, *read[0].trigger)
	}
	s := newStage(from, p.Bases[from.image])
	s.index = index
	return s, triggers, nil
}

// find returns what a name stands for in the stage of that index.
func (p *parser) find(name string, index int) (origin, error) {
	if earlier := p.named(name, index); earlier >= 0 {
		s, err := p.evaluate(earlier)
		return origin{stage: s}, err
	}
	if name == "scratch" {
		return origin{}, nil
	}
	if _, known := p.Bases[name]; !known && p.Bases != nil {
		return origin{}, fail.New("the image "+quoted(name)+" is not among those that you were shown",
			"name it in the Dockerfile, without a variable of another image")
	}
	if !slices.Contains(p.Images, name) {
		p.Images = append(p.Images, name)
	}
	return origin{image: name}, nil
}

// source returns what --from names.
func (p *parser) source(s *stage, name string) (origin, error) {
	index, notNumber := strconv.Atoi(name)
	if notNumber == nil && index >= 0 && index < s.index {
		earlier, err := p.evaluate(index)
		return origin{stage: earlier}, err
	}
	if name == "" || notNumber == nil || p.named(name, s.index) < 0 && p.named(name, len(p.sections)) >= 0 {
		return origin{}, fail.New("from="+quoted(name)+" names no earlier stage or image", "correct it")
	}
	return p.find(name, s.index)
}
