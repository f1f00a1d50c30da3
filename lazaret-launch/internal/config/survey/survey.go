// Package survey looks at the top of a project, and proposes its [project] section.
//
// The project may be hostile. What is proposed applies only once the user has trusted it, and of the files' contents
// it takes no more than version numbers and plain paths.
package survey

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"lazaret/internal/proto/launchproject"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
)

// Findings is what a project has.
type Findings struct {
	Files []string // those that gave something away; empty if there is nothing to propose

	root          string
	hasDockerfile bool
	needsDocker   bool
	devcontainer  string
	compose       string
	override      string
	envExample    string
	stacks        []stack
}

// Project looks at the project at root. What it cannot read, it does not find.
func Project(root string) Findings {
	f := Findings{root: root}
	dir, err := hostiledir.Open(root)
	if err != nil {
		return f
	}
	defer dir.Release()
	top := folder{dir, "."}
	f.devcontainer = findDevcontainer(dir)
	if f.compose = top.first(composeFiles...); f.compose != "" {
		f.override = top.first(overrideFiles...)
	}
	for _, ending := range launchproject.ExampleEndings {
		f.envExample = cmp.Or(f.envExample, top.first(".env"+ending))
	}
	f.needsDocker = top.usesTestcontainers()
	f.hasDockerfile = top.has("Dockerfile")
	f.stacks = top.stacks()
	if s := submodules(top); s.marker != "" && len(f.stacks) > 0 {
		f.stacks = slices.Insert(f.stacks, 0, s.place(top))
	}
	f.Files = slices.DeleteFunc([]string{f.devcontainer, f.compose}, func(name string) bool { return name == "" })
	for _, s := range f.stacks {
		f.Files = append(f.Files, s.marker)
	}
	return f
}

// findDevcontainer looks in the places of the specification, in its order.
func findDevcontainer(dir hostiledir.Dir) string {
	places := []string{".devcontainer/devcontainer.json", ".devcontainer.json"}
	entries, _ := dir.List(".devcontainer", maxEntries)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, entry := range entries {
		places = append(places, ".devcontainer/"+entry.Name()+"/devcontainer.json")
	}
	for _, name := range places {
		if info, err := dir.Stat(name); err == nil && info.Mode().IsRegular() {
			return name
		}
	}
	return ""
}

// section is TOML being written.
type section struct{ strings.Builder }

// quote writes a string of TOML, whose escapes include JSON's.
func quote(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.ReplaceAll(strings.TrimSpace(quoted.String()), "\x7f", `\u007f`)
}

func (s *section) text(key, value, comment string) {
	if value != "" { // on one line, so that a line-wise edit can replace it
		s.line(key, quote(strings.ReplaceAll(value, " &&\n", " && ")), comment)
	}
}

func (s *section) list(key string, values []string, comment string) {
	var quoted []string
	for _, value := range distinct(values) {
		quoted = append(quoted, quote(value))
	}
	if len(quoted) > 0 {
		s.line(key, "["+strings.Join(quoted, ", ")+"]", comment)
	}
}

func (s *section) line(key, value, comment string) {
	if comment != "" {
		fmt.Fprintf(s, "\n# %s\n", comment)
	}
	fmt.Fprintf(s, "%s = %s\n", key, value)
}

// Settings returns the text of a lazaret.toml.
func (f Findings) Settings(d dirs.Dirs) string {
	var s section
	s.WriteString("# This applies to whichever profile is launched here, once you have run: " +
		"lazaret-launch trust\n[project]\n")
	var hasServices, hasSetup, hasDocker bool
	all := merge(f.stacks, f.devcontainer != "")
	switch {
	case f.devcontainer != "":
		hasServices, hasSetup, hasDocker = f.readDevcontainer(d)
		s.text("devcontainer", f.devcontainer, "The image that the agent is put on.")
	case all.image != "" && len(all.programs) == 0:
		s.text("image", all.image, "The image that the agent is put on, for the release that the project asks for.")
	case all.image != "":
		s.text("image", all.image, "The image that the agent is put on, unless the profile's own has these programs.")
		s.list("image_provides", all.programs, "")
	case f.hasDockerfile:
		s.WriteString("\n# If it makes an image to develop in, the agent can be put on that.\n" +
			"#dockerfile = \"Dockerfile\"\n")
	}
	if hasDocker || f.needsDocker {
		s.line("docker", "true", "Each sandbox gets a Docker engine of its own.")
	}
	const ownServices = "Each sandbox gets services of its own."
	if !hasServices && f.override != "" {
		s.list("compose", []string{f.compose, f.override}, ownServices)
	} else if !hasServices {
		s.text("compose", f.compose, ownServices)
	}
	if !hasSetup {
		s.text("setup", all.setup, "This runs before the agent, and again when its inputs change.")
		s.list("setup_inputs", all.inputs, "")
	} else {
		s.list("setup_inputs", all.inputs,
			"The dev container's create commands run before the agent, and again when these change.")
	}
	s.list("path", all.path, "")
	// The example stands in for the services' .env too, so the tests get the same addresses and passwords.
	if all.test != "" && f.envExample != "" && (hasServices || f.compose != "") {
		all.test = unless("[ -e .env ]", "cp "+f.envExample+" .env") + " && " + all.test
	}
	s.text("test", all.test, "This says whether a task's work passes.")
	return s.String()
}
