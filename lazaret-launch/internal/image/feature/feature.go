// Package feature writes the steps that install a dev container's features.
//
// A feature that is not the project's own is downloaded and unpacked in a build, under gVisor and behind a router. It
// stays in that build's image: of it, the host reads only its description, and only to hand that to lazaret-project.
package feature

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/image/build"
	"lazaret/lazaret-launch/internal/image/dockerfile"
	"lazaret/lazaret-launch/internal/reader"
	"lazaret/policy/egress"
)

// Installer installs the features of one plan.
type Installer struct {
	Dirs    dirs.Dirs
	Plan    plan.Plan
	Command []string // gets a feature's folder and its options, as NAME=VALUE
	Say     func(line string)
	// Build makes an image, which it tags with part, and returns its id.
	Build func(part string, job build.Job) (string, error)

	origins map[string]origin // by the feature's name
}

// origin is where a COPY finds a feature.
type origin struct{ flag, folder string }

// Folder is where a build's context must have the local feature with this index.
func Folder(index int) string { return "feature-" + strconv.Itoa(index) }

// Steps returns the lines of a Containerfile that install the features on an image with this label.
func (in *Installer) Steps(label string) (string, error) {
	t := in.Plan.Toolchain
	if len(t.Features) == 0 {
		return "", nil
	}
	in.origins = map[string]origin{}
	question := proto.Features{Order: t.FeatureOrder, Label: label}
	for index, f := range t.Features {
		wanted := proto.Feature{ID: f.ID, Dir: f.Dir, Metadata: f.Metadata}
		for _, name := range slices.Sorted(maps.Keys(f.Options)) {
			wanted.Options = append(wanted.Options, plan.Variable{Name: name, Value: f.Options[name]})
		}
		question.Wanted = append(question.Wanted, wanted)
		if f.Dir != "" {
			in.origins[f.ID] = origin{folder: Folder(index)}
		}
	}
	installation, err := reader.Features(in.Dirs, question, in.fetch)
	if err != nil {
		return "", err
	}
	var steps strings.Builder
	for _, install := range installation.Steps {
		if err := in.write(&steps, install); err != nil {
			return "", fail.Hint(fmt.Errorf("the feature %s: %w", escape.Quote(install.ID), err), "tell its author")
		}
	}
	quoted, err := dockerfile.Quote(installation.Label)
	return steps.String() + "LABEL devcontainer.metadata=" + quoted + "\n", err
}

func (in *Installer) write(steps *strings.Builder, install proto.Install) error {
	from, known := in.origins[install.ID]
	if !known {
		return fmt.Errorf("%s names it, but it was not fetched", reader.Program)
	}
	for _, v := range install.Env {
		quoted, err := dockerfile.Quote(v.Value)
		if err != nil || !dockerfile.IsName(v.Name) {
			return fmt.Errorf("it sets a variable that no image can hold: %s", escape.Quote(v.Name))
		}
		// It may use the image's variables.
		fmt.Fprintf(steps, "ENV %s=%s\n", v.Name, strings.ReplaceAll(quoted, `\$`, "$"))
	}
	const inside = "/tmp/lazaret-feature"
	command := append(slices.Clone(in.Command), inside)
	for _, option := range install.Options {
		command = append(command, option.Name+"="+option.Value)
	}
	fmt.Fprintf(steps, "COPY %s%s\n", from.flag, dockerfile.Array(from.folder, inside))
	steps.WriteString(dockerfile.Run("installing the feature "+install.ID, command))
	if from.flag != "" && len(install.Ignored) > 0 { // trust has named those of a local one
		in.Say(fmt.Sprintf("note: of the feature %s, these are not obeyed: %s", install.ID,
			strings.Join(install.Ignored, ", ")))
	}
	return nil
}

// fetch downloads features in a build that holds nothing of the project. So it may reach the public internet, and the
// addresses that the profile may reach, since a registry may be among them.
func (in *Installer) fetch(ids []string) ([]string, error) {
	program, err := in.Dirs.Binary(reader.Program)
	if err != nil {
		return nil, err
	}
	in.Say("fetching the feature " + strings.Join(ids, ", "))
	e := in.Plan.Egress
	texts := make([]string, len(ids))
	command := helper.Argv("/"+reader.Program, append([]string{proto.FetchMode}, ids...)...)
	image, err := in.Build("features-"+strconv.Itoa(len(in.origins)), build.Job{
		// The random word keeps the step out of the cache, where it would print nothing.
		Containerfile: fmt.Sprintf("FROM scratch\nCOPY %s /\nENV RANDOM_WORD=%s\nRUN %s\n",
			reader.Program, rand.Text(), dockerfile.Array(command...)),
		Fill: func(dir string) error { return copyProgram(program, filepath.Join(dir, reader.Program)) },
		Show: func(line string) string { return collect(texts, line) },
		Egress: plan.Egress{
			Mode: egress.Default, DefaultAllow: e.DefaultAllow, DefaultDeny: e.DefaultDeny,
			Allow: e.Allow, AllowPorts: e.AllowPorts, HostPorts: e.HostPorts,
		},
	})
	if err != nil {
		return nil, fail.New("cannot get the feature "+strings.Join(ids, ", ")+": "+err.Error(),
			"check its name and the network; features are fetched without a login, and project.skip leaves one out")
	}
	for index, id := range ids {
		in.origins[id] = origin{"--from=" + image + " ", path.Join(proto.FetchDir, strconv.Itoa(index))}
	}
	return texts, nil
}

func copyProgram(from, to string) error {
	program, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, program, 0o700)
}

// collect adds a line of the download's output to the description that it is a part of, or returns it to be shown.
func collect(texts []string, line string) string {
	var index int
	var encoded string
	if _, err := fmt.Sscanf(line, proto.FetchMark+"%d %s", &index, &encoded); err != nil {
		if _, _, isStep := build.CutStep(line); isStep {
			return ""
		}
		return line
	}
	part, err := base64.StdEncoding.DecodeString(encoded)
	if err == nil && index >= 0 && index < len(texts) && len(texts[index]) < proto.MaxText {
		texts[index] += string(part)
	}
	return ""
}

// LinkSteps returns the lines of a Containerfile that make the project appear where a dev container has it mounted.
// As a mount would, a link takes the place of what the image has there.
func LinkSteps(links []plan.Link) string {
	if len(links) == 0 {
		return ""
	}
	return "WORKDIR /\n" + dockerfile.Run("linking to the workspace", linkCommand(links))
}

func linkCommand(links []plan.Link) []string {
	const script = `while [ $# -gt 0 ]; do mkdir -p "${1%/*}/"; rm -rf "$1"; ln -s "$2" "$1"; shift 2; done`
	command := []string{"/bin/sh", "-ec", script, "links.sh"}
	for _, link := range links {
		command = append(command, link.At, path.Join(plan.Workspace, link.Source))
	}
	return command
}
