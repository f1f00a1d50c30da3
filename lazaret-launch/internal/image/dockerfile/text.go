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

// Files describes the files that one of a Recipe's Sources matches. The digest stands for them, and is "" if there is
// none. An odd name is one that could be taken for a pattern.
type Files func(pattern string) (digest string, hasOddName bool)

type writer struct {
	*Recipe
	files   Files
	results map[*stage]string // stands for all that went into each
}

// Text returns the Dockerfile for Podman. Its last stage is the target.
func (r *Recipe) Text(files Files) string {
	w := &writer{r, files, map[*stage]string{}}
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
		digest, _ := w.files(pattern)
		parts = append(parts, digest)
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

// mountWhole returns the place at which the step finds a stage or an image.
func (r *running) mountWhole(from origin) string {
	r.from = append(r.from, from)
	return buildstep.From(len(r.from) - 1)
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

// Array writes words in the JSON form of RUN and COPY, on one line.
func Array(words ...string) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(append([]string{}, words...)) // strings always encode
	// Podman 5 would look for the body of a here-document.
	return strings.ReplaceAll(strings.TrimSpace(text.String()), "<<", `\u003c\u003c`)
}

// Run writes the line for one of Lazaret's own steps, which is shown by name.
func Run(name string, command []string) string {
	return "RUN " + Array(buildstep.Step{Name: name}.Words(command)...) + "\n"
}

// Readable returns an instruction of the new text much as its author wrote it.
func Readable(instruction string) string {
	words, _ := array(instruction[max(strings.Index(instruction, "["), 0):])
	step, command, _ := buildstep.Read(words)
	switch {
	case len(command) == len(words):
		return strings.NewReplacer(`"`+ProjectDir+`/`, `"`, `"`+ProjectDir+`"`, `"."`).Replace(instruction)
	case step.Name != "":
		return step.Name
	case step.Script != "":
		return "RUN " + step.Script
	case len(command) > 2 && slices.Contains([]string{"-c", "-ec", "-lc"}, command[len(command)-2]):
		return "RUN " + command[len(command)-1]
	}
	return "RUN " + strings.Join(command, " ")
}
