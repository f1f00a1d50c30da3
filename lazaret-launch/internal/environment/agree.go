package environment

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"lazaret/internal/escape"
	"lazaret/internal/plan"
	"lazaret/internal/plan/describe"
	proto "lazaret/internal/proto/launchproject"
	"lazaret/lazaret-launch/internal/config/projectfile"
)

// maxShownLines is how much of one file's changes the prompt prints. What the files come to is printed whole.
const maxShownLines = 80

// change is a file that the user has not agreed to as it is.
type change struct {
	projectfile.File
	mayBeSecret bool
}

// file reads a file once, so that the text that is judged is the text that is used.
func (r *Reading) file(want proto.Want) (proto.File, error) {
	if file, known := r.read[want]; known {
		return file, nil
	}
	var file proto.File
	var isRevealed bool
	var err error
	if want.Committed {
		file, isRevealed, err = r.sources.text(want.Name)
	} else {
		file.Text, err = projectfile.ReadText(r.store.Root, want.Name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		file.Missing, err = true, nil
	}
	isEdited := false
	if err == nil && !want.Committed && r.sources.plan.Branch {
		file, isEdited, err = r.asCommitted(want.Name, file)
	}
	if err != nil {
		return file, err
	}
	r.read[want] = file
	if file.Missing {
		return file, nil
	}
	judged := projectfile.File{Name: want.Name, Text: file.Text, Committed: want.Committed || isEdited}
	judged, err = r.store.Judge(judged)
	if err == nil && !judged.IsAgreed() && (!isEdited || !r.store.WasAgreed(judged)) {
		r.changed = append(r.changed, change{judged, isRevealed})
	}
	return file, err
}

// asCommitted returns the version of a file that a private checkout's image is made of. One that was never committed
// has only the version that the user is trying out.
func (r *Reading) asCommitted(name string, inWork proto.File) (file proto.File, isEdited bool, err error) {
	file, isUncommitted, err := r.sources.text(name)
	if err != nil || file.Missing || isUncommitted || file == inWork {
		return inWork, false, err
	}
	r.edited = append(r.edited, escape.Text(name))
	return file, true, nil
}

// Changed names the files that the user has not agreed to as they are.
func (r *Reading) Changed() []string {
	var names []string
	for _, file := range r.changed {
		names = appendNew(names, file.Name)
	}
	return names
}

func appendNew[T comparable](list []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// add takes in what another reading of the same project has found besides.
func (r *Reading) add(other *Reading) {
	known := len(r.changed)
	r.changed = appendNew(r.changed, other.changed...)
	if len(r.changed) > known {
		r.summary, r.notes = appendNew(r.summary, other.summary...), appendNew(r.notes, other.notes...)
	}
}

// Refusal is the error for the first of those files.
func (r *Reading) Refusal() error { return r.changed[0].Refusal() }

// Agree records the user's agreement to them all.
func (r *Reading) Agree() error {
	for _, file := range r.changed {
		if err := r.store.Agree(file.File); err != nil {
			return err
		}
	}
	return nil
}

// Review shows how files have changed, and last what they all come to. That is made from the parsed values, so no
// comment or padding can hide a part of it. It is "" for a project without such files.
func (r *Reading) Review() string {
	if len(r.read) == 0 {
		return ""
	}
	var lines, fresh []string
	for _, file := range r.changed {
		if file.Known {
			lines = append(lines, file.describe()...)
		} else {
			fresh = appendNew(fresh, escape.Text(file.Name))
		}
	}
	if len(fresh) > 0 {
		lines = append(lines, "new to Lazaret: "+strings.Join(fresh, ", "))
	}
	lines = append(lines, "the project's files come to this:", "")
	for _, line := range r.summary {
		lines = append(lines, "  "+line)
	}
	lines = append(lines, "", "This machine pulls the images, and all else happens in sandboxes.",
		"The project's own programs can use the agent's key or login, but not read it.")
	if len(r.notes) > 0 {
		lines = append(lines, "", "Unlike with Docker:")
	}
	for _, note := range r.notes {
		lines = append(lines, "  "+note)
	}
	return strings.Join(lines, "\n")
}

func (c change) describe() []string {
	heading := escape.Text(c.Name) + " differs from the version that you trusted"
	if c.mayBeSecret {
		return []string{heading}
	}
	diff := strings.Split(udiff.Unified("", "", c.Earlier, c.Text), "\n")
	diff = slices.DeleteFunc(diff[min(2, len(diff)):], func(line string) bool { // after the two lines of names
		return strings.Trim(line, "+- \t") == "" || line[0] == '\\' || line[0] == '@'
	})
	lines := []string{heading + ":", ""}
	for _, line := range diff[:min(len(diff), maxShownLines)] {
		lines = append(lines, "  "+line[:1]+" "+strings.ReplaceAll(line[1:], "\t", "    "))
	}
	if more := len(diff) - maxShownLines; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more lines; read them in the file", more))
	}
	return append(lines, "")
}

// show adds lines to the summary, each with its runs of white space made one, so that none can push a word off it.
func (r *Reading) show(label string, lines ...string) {
	for _, line := range lines {
		indent := line[:len(line)-len(strings.TrimPrefix(line, "  "))]
		if words := strings.Fields(strings.ReplaceAll(strings.TrimSpace(line), "\n", " \\n ")); len(words) > 0 {
			r.summary = append(r.summary, escape.Text(label+indent+strings.Join(words, " ")))
		}
	}
}

func (r *Reading) note(text string) { r.notes = appendNew(r.notes, escape.Text(text)) }

func (r *Reading) describeToolchain(t plan.Toolchain, commands []string, container *proto.Container) {
	hooks, ignored := t.Hooks, t.Ignored
	t.Start, t.Ignored = "", nil
	lines := describe.Toolchain(&t)
	r.show("image: ", lines[0])
	r.show("  ", slices.Concat(commands, lines[1:])...)
	if container != nil {
		if hooks != container.Settings.Hooks { // the set-up is that of lazaret.toml, and is shown with it
			hooks = plan.Hooks{PostStart: hooks.PostStart}
		}
		hooks = container.FeatureHooks.Then(hooks)
		for _, feature := range container.Features {
			for _, option := range feature.Options {
				r.show("  ", feature.ID+": "+option.Name+"="+option.Value)
			}
		}
		r.show("set-up: ", strings.Split(hooks.Create(), " &&\n")...)
		r.show("at each start: ", strings.Split(hooks.PostStart, " &&\n")...)
		r.show("", "the image and fetched features may bring their own set-up and start commands, but no forwardPorts")
	}
	if len(ignored) > 0 {
		r.note("not obeyed: " + strings.Join(ignored, ", "))
	}
}

func (r *Reading) describeService(s plan.Service, commands []string) {
	lines := describe.Service(s)
	r.show("service ", lines[0])
	r.show("  ", commands...)
	r.show("", lines[1:]...)
	if s.Build != nil && len(s.Build.Ignored) > 0 {
		r.note("service " + s.Name + ": not obeyed: " + strings.Join(s.Build.Ignored, ", "))
	}
}
