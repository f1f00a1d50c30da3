package dockerfile

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"lazaret/internal/fail"
)

const (
	defaultPath   = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	metadataLabel = "devcontainer.metadata"
)

type stage struct {
	state
	index    int
	from     origin
	steps    []step
	triggers []instruction
	hasCmd   bool
}

// state is what a stage hands on to one that starts from it.
type state struct {
	image    string    // at the bottom
	known    variables // ARG and ENV; the later one holds
	env      variables // what the image is to have
	stored   variables // what Podman gives a step by itself
	shell    []string
	dir      string
	metadata string
	running  []string // lines that say how the image is run
	unsure   bool     // a value may depend on an image that has not been looked at
}

func newStage(from origin, base Base) *stage {
	env := variables{}
	for _, entry := range base.Env {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	s := &stage{from: from, state: state{
		image: from.image, stored: maps.Clone(env), env: env, shell: base.Shell, dir: path.Join("/", base.Dir),
	}}
	env["PATH"] = cmp.Or(env["PATH"], defaultPath)
	s.known = maps.Clone(env)
	if len(s.shell) == 0 {
		s.shell = []string{"/bin/sh", "-c"}
	}
	return s
}

func (s *stage) set(instruction, value string) {
	s.steps = append(s.steps, plain(instruction+" "+literal(value)))
}

// readStep reads one instruction. Mistakes that may come from a variable's value go to x.
func (p *parser) readStep(s *stage, x *expander, in instruction) error {
	if len(in.flags) > 0 && !slices.Contains([]string{"RUN", "COPY", "ADD", "HEALTHCHECK"}, in.name) {
		return unknownFlag(in, in.flags[0])
	}
	switch in.name {
	case "ARG":
		p.readArgs(x, in)
	case "ENV":
		for name, value := range pairs(x, in) {
			s.known[name], s.env[name] = value, value
			p.size += len(value)
		}
	case "LABEL":
		s.metadata = cmp.Or(pairs(x, in)[metadataLabel], s.metadata)
	case "USER":
		s.set("USER", cmp.Or(oneLine(x, in.rest), "0"))
	case "WORKDIR":
		s.dir = s.absolute(oneLine(x, in.rest))
		s.set("WORKDIR", s.dir)
	case "SHELL":
		shell, isArray := array(in.rest)
		if !isArray || len(shell) == 0 {
			return fail.New("SHELL takes a JSON array", `write, for example, SHELL ["/bin/bash", "-c"]`)
		}
		s.shell = shell
		p.Commands = append(p.Commands, "SHELL "+in.rest)
	case "ONBUILD":
		s.triggers = append(s.triggers, *in.trigger)
	case "RUN":
		return p.readRun(s, x, in)
	case "COPY", "ADD":
		return p.readCopy(s, x, in)
	default:
		if p.Service && slices.Contains([]string{"CMD", "ENTRYPOINT", "HEALTHCHECK"}, in.name) {
			p.Commands = append(p.Commands, in.name+" "+in.rest)
		}
		s.readRunning(x, in)
	}
	return nil
}

func unknownFlag(in instruction, flag string) error {
	return fail.New(in.name+" has no flag "+quoted("--"+flag), "correct or remove it")
}

func (s *stage) absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(s.dir, name)
}

// oneLine expands a word that Podman is to get.
func oneLine(x *expander, text string) string {
	value := x.word(text)
	_, err := Quote(value)
	x.fail(err)
	return value
}

// readArgs declares arguments among the variables of x.
func (p *parser) readArgs(x *expander, in instruction) {
	for _, word := range x.split(in.rest) {
		name, initial, hasDefault := strings.Cut(word, "=")
		value, set := p.Args[name]
		switch {
		case name == "":
			x.fail(fail.New("an argument has no name", "write ARG NAME, or ARG NAME=VALUE"))
		case !set && hasDefault:
			value, set = x.word(initial), true
		case !set:
			value, set = p.globals[name]
		}
		if set {
			x.known[name] = value
			p.size += len(value)
		}
	}
}

// pairs reads ENV or LABEL.
func pairs(x *expander, in instruction) variables {
	set := variables{}
	add := func(name, value string, whole bool) {
		name = oneLine(x, name)
		if !whole || name == "" || strings.Contains(name, "=") || len(set) == maxVariables {
			x.fail(fail.New(in.name+" cannot set "+quoted(name), "write NAME=VALUE, and quote a value that has blanks"))
		}
		if x.err == nil {
			set[name] = oneLine(x, value)
		}
	}
	if name, value := x.cutWord(in.rest); !strings.Contains(name, "=") {
		add(name, value, value != "")
		return set
	}
	for _, word := range x.split(in.rest) {
		add(strings.Cut(word, "="))
	}
	return set
}

// command returns the words of RUN, CMD or ENTRYPOINT.
func (s *stage) command(text string) []string {
	if words, isArray := array(text); isArray {
		return words
	}
	return slices.Concat(s.shell, []string{text})
}

// readRunning reads an instruction that says how the image is run.
func (s *stage) readRunning(x *expander, in instruction) {
	switch in.name {
	case "CMD":
		s.hasCmd = true
		s.running = append(s.running, "CMD "+Array(s.command(in.rest)...))
	case "ENTRYPOINT":
		if !s.hasCmd { // an inherited one was meant for another entry point
			s.running = append(s.running, "CMD []")
		}
		s.running = append(s.running, "ENTRYPOINT "+Array(s.command(in.rest)...))
	case "HEALTHCHECK":
		if kind, test := x.cutWord(in.rest); strings.EqualFold(kind, "CMD") {
			s.running = append(s.running, "HEALTHCHECK CMD "+Array(s.command(test)...))
		} else {
			s.running = append(s.running, "HEALTHCHECK NONE")
		}
	case "EXPOSE", "STOPSIGNAL", "VOLUME":
		for _, word := range x.words(in.rest) {
			for value := range strings.FieldsSeq(x.word(word)) {
				s.running = append(s.running, in.name+" "+literal(value))
			}
		}
	}
}

// changed returns those of the variables that Podman does not give a step by itself, sorted.
func (s *stage) changed(all variables) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if value, stored := s.stored[name]; !stored || value != all[name] {
			names = append(names, name)
		}
	}
	return names
}

// finish gives the target its settings. They come last because each costs Podman a commit.
func (s *stage) finish(isService bool) {
	line := "ENV"
	for _, name := range s.changed(s.env) {
		if !strings.ContainsAny(name+s.env[name], "\r\n\x00") { // which only an image's own variable can hold
			line += " " + literal(name) + "=" + literal(s.env[name])
		}
	}
	if line != "ENV" {
		s.steps = append(s.steps, plain(line))
	}
	if s.metadata != "" {
		s.steps = append(s.steps, plain("LABEL "+metadataLabel+"="+literal(strings.Map(unbroken, s.metadata))))
	}
	if isService {
		for _, line := range s.running {
			s.steps = append(s.steps, plain(line))
		}
	}
}

// unbroken puts JSON on one line.
func unbroken(c rune) rune { return max(c, ' ') }
