package dockerfile

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lazaret/lazaret-launch/internal/buildstep"
)

// step is one line of the new text.
type step interface {
	// write returns the line, or "" for none, and a text that changes whenever the files that it takes do.
	write(w *writer) (line, inputs string)
}

type writer struct {
	*Recipe
	digest  func(pattern string) string
	results map[*stage]string // stands for all that went into each
}

// Text returns the Dockerfile for Podman. Its last stage is the target.
// digest stands for the files that one of Sources matches, and is "" if there is none.
func (r *Recipe) Text(digest func(pattern string) string) string {
	w := &writer{r, digest, map[*stage]string{}}
	var text strings.Builder
	for _, s := range r.stages {
		fmt.Fprintf(&text, "FROM %s AS %s\n", w.name(s.from), w.name(origin{stage: s}))
		result := w.inputs(nil, s.from)
		for _, step := range s.steps {
			if line, inputs := step.write(w); line != "" {
				text.WriteString(line + "\n")
				result = sum(result, line, inputs)
			}
		}
		w.results[s] = result
	}
	return text.String()
}

func sum(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func (w *writer) name(o origin) string {
	switch {
	case o.stage != nil:
		return "stage" + strconv.Itoa(slices.Index(w.stages, o.stage))
	case o.image != "":
		return w.bases[o.image].ID
	}
	return "scratch"
}

func (w *writer) inputs(patterns []string, from ...origin) string {
	var parts []string
	for _, pattern := range patterns {
		parts = append(parts, w.digest(pattern))
	}
	for _, o := range from {
		parts = append(parts, w.results[o.stage]+w.bases[o.image].ID)
	}
	return sum(parts...)
}

// plain is a line that names no file.
type plain string

func (line plain) write(*writer) (string, string) { return string(line), "" }

// running is a RUN.
type running struct {
	buildstep.Step
	command []string
	from    []origin // mounted whole, since Podman 4.3 would follow a symlink in them on the host
	reads   []string
}

func (r *running) write(w *writer) (line, inputs string) {
	line = "RUN "
	for i, from := range r.from {
		line += fmt.Sprintf("--mount=type=bind,from=%s,target=%s ", w.name(from), buildstep.From(i))
	}
	if len(r.from)+len(r.reads) > 0 {
		r.Inputs = w.inputs(r.reads, r.from...)
	}
	return line + Array(r.Words(r.command)...), ""
}

// copying is a COPY or an ADD.
type copying struct {
	name, chown, chmod string
	from               *origin
	sources            []string
	reads              []string // if set, the pattern in the context for each source
	inline             string
	destination        string
}

func (c copying) write(w *writer) (line, inputs string) {
	var words []string
	for i, source := range c.sources {
		if c.reads == nil || w.digest(c.reads[i]) != "" { // Docker takes a pattern that matches nothing
			words = append(words, escaped(source))
		}
	}
	if len(words) == 0 {
		return "", ""
	}
	line, inputs = c.name+" ", w.inputs(c.reads)+c.inline
	if c.from != nil {
		line += "--from=" + w.name(*c.from) + " "
		inputs += w.inputs(nil, *c.from)
	}
	if c.chown != "" {
		line += "--chown=" + c.chown + " "
	}
	if c.chmod != "" {
		line += "--chmod=" + c.chmod + " "
	}
	return line + Array(append(words, escaped(c.destination))...), inputs
}

// escaped keeps Podman from expanding a path.
func escaped(name string) string {
	return strings.NewReplacer(`\`, `\\`, `"`, `\"`, `'`, `\'`, `$`, `\$`).Replace(name)
}

// Array writes words in the JSON form of RUN and COPY, on one line.
func Array(words ...string) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(append([]string{}, words...)) // strings always encode
	// Podman 5 would look for the body of a here-document.
	return strings.ReplaceAll(strings.TrimSpace(text.String()), "<<", `\u003c\u003c`)
}

// Readable returns an instruction of the new text much as its author wrote it.
func Readable(instruction string) string {
	words, _ := array(instruction[max(strings.Index(instruction, "["), 0):])
	step, command, _ := buildstep.Read(words)
	switch {
	case len(command) == len(words):
		return strings.NewReplacer(`"`+ProjectDir+`/`, `"`, `"`+ProjectDir+`"`, `"."`).Replace(instruction)
	case len(command) == 0:
		return "preparing the files to copy"
	case step.Script != "":
		return "RUN " + step.Script
	case len(command) > 2 && slices.Contains([]string{"-c", "-ec", "-lc"}, command[len(command)-2]):
		return "RUN " + command[len(command)-1]
	}
	return "RUN " + strings.Join(command, " ")
}
