package toolchain

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/image/build"
	"lazaret/lazaret-launch/internal/image/dockerfile"
	"lazaret/lazaret-launch/internal/image/feature"
	"lazaret/lazaret-launch/internal/image/imagestore"
	"lazaret/lazaret-launch/internal/podman"
)

// variableMark starts each line in which probe.sh reports a variable.
const variableMark = "lazaret-variable "

// build makes the image in up to three builds, since each needs to know the result of the one before.
func (m *Maker) build(ctx context.Context, tag string) error {
	if m.Service != "" {
		return m.run(ctx, tag, m.baseJob())
	}
	base, err := m.buildBase(ctx)
	if err != nil {
		return err
	}
	tools, variables, err := m.addFeatures(ctx, base)
	if err != nil {
		return err
	}
	return m.run(ctx, tag, build.Job{Containerfile: finalSteps(tools, variables, m.Agent), Show: showOwnSteps})
}

func (m *Maker) run(ctx context.Context, tag string, job build.Job) error {
	job.Spec.Tag, job.Egress = tag, m.network()
	return m.Build(ctx, job)
}

// runPart builds an image that the next build starts from.
func (m *Maker) runPart(ctx context.Context, part string, job build.Job) (image.Image, error) {
	tag := m.name() + ":" + part
	if err := m.run(ctx, tag, job); err != nil {
		return image.Image{}, err
	}
	return imagestore.Resolve(ctx, m.Tools, m.Dirs, tag, m.Progress)
}

func (m *Maker) buildBase(ctx context.Context) (image.Image, error) {
	if m.text == "" {
		return m.bases[m.Plan.Toolchain.Image].Image, nil
	}
	return m.runPart(ctx, "base", m.baseJob())
}

func (m *Maker) baseJob() build.Job {
	job := build.Job{
		Containerfile: m.text,
		Files:         map[string]string{},
		Fill:          func(dir string) error { return m.context.CopyTo(filepath.Join(dir, dockerfile.ProjectDir)) },
		Show:          showAsWritten,
	}
	for name, content := range m.inline {
		job.Files[path.Join(podman.BuildContext, dockerfile.InlineDir, name)] = content
	}
	return job
}

// showAsWritten leaves out what the reader has added to each RUN.
func showAsWritten(line string) string {
	if heading, instruction, isStep := build.CutStep(line); isStep {
		return heading + dockerfile.Readable(instruction)
	}
	return line
}

// users returns the image's own user, and the one in whose home a developer's tools are.
func users(base image.Image, configured string) (own, developer string) {
	own, _, _ = strings.Cut(cmp.Or(base.User, "root"), ":")
	label := strings.TrimSpace(base.Devcontainer)
	if strings.HasPrefix(label, "{") {
		label = "[" + label + "]"
	}
	var entries []struct{ RemoteUser, ContainerUser string }
	_ = json.Unmarshal([]byte(label), &entries) // most images have no such label
	for _, entry := range slices.Backward(entries) {
		configured = cmp.Or(configured, entry.RemoteUser, entry.ContainerUser)
	}
	return own, cmp.Or(configured, own)
}

// addFeatures installs the features, and then finds the variables that lead to the tools in the user's home.
func (m *Maker) addFeatures(ctx context.Context, base image.Image) (image.Image, map[string]string, error) {
	own, developer := users(base, m.Plan.Toolchain.User)
	installer := feature.Installer{
		Dirs: m.Dirs, Plan: m.Plan, Command: script("feature.sh", own, developer), Say: m.Say,
		Build: func(part string, job build.Job) (string, error) {
			job.Spec.Tag = m.name() + ":" + part
			if err := m.Build(ctx, job); err != nil {
				return "", err
			}
			return imagestore.ID(ctx, m.Tools, job.Spec.Tag)
		},
	}
	steps, err := installer.Steps(base.Devcontainer)
	if err != nil {
		return image.Image{}, nil, err
	}
	text := "FROM " + base.ID + "\nUSER 0:0\n" + steps + feature.LinkSteps(m.Plan.Toolchain.Links)
	// The random word keeps the step out of the cache, where it would print nothing.
	text += dockerfile.Run("looking for tools in the user's home", script("probe.sh", developer, rand.Text()))
	variables := map[string]string{}
	tools, err := m.runPart(ctx, "tools", build.Job{
		Containerfile: text,
		Fill:          m.copyLocalFeatures,
		Show: func(line string) string {
			entry, isVariable := strings.CutPrefix(line, variableMark)
			if !isVariable {
				return showOwnSteps(line)
			}
			if name, value, _ := strings.Cut(entry, "="); len(variables) < maxVariables {
				variables[name] = value
			}
			return ""
		},
	})
	return tools, variables, err
}

func (m *Maker) copyLocalFeatures(dir string) error {
	var errs []error
	for index, f := range m.Plan.Toolchain.Features {
		if f.Dir != "" {
			errs = append(errs, m.features[f.Dir].CopyTo(filepath.Join(dir, feature.Folder(index))))
		}
	}
	return errors.Join(errs...)
}

// showOwnSteps names Lazaret's scripts, and leaves out its other steps.
func showOwnSteps(line string) string {
	if _, instruction, isStep := build.CutStep(line); isStep && !strings.HasPrefix(instruction, "RUN ") {
		return ""
	}
	return showAsWritten(line)
}

// finalSteps sets the variables that the probe found, and puts the agent on top.
func finalSteps(tools image.Image, found map[string]string, agent image.Image) string {
	variables := map[string]string{}
	for name, value := range found {
		if _, set := tools.Getenv(name); !set || name == "PATH" { // the image's own ENV holds
			variables[name] = value
		}
	}
	text := "FROM " + tools.ID + "\n"
	if agent.ID != "" {
		text = "FROM " + agent.ID + " AS agent\n" + dockerfile.Run("packing the agent", script("pack-agent.sh")) + text
		text += "COPY --from=agent /opt/agent /opt/agent\n" + dockerfile.Run("adding the agent", script("add-agent.sh"))
		for _, entry := range agent.Env {
			name, value, _ := strings.Cut(entry, "=")
			if _, set := tools.Getenv(name); !set && isPackageSetting(name) {
				variables[name] = value
			}
		}
		variables["PATH"] = "/opt/agent/bin:" + tools.Path(variables["PATH"]) + ":/root/.local/bin"
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if quoted, err := dockerfile.Quote(variables[name]); err == nil && dockerfile.IsName(name) {
			text += "ENV " + name + "=" + quoted + "\n"
		}
	}
	return text + "ENTRYPOINT []\nCMD []\n"
}

// isPackageSetting picks the variables with which an agent's image lets the agent install packages.
func isPackageSetting(name string) bool {
	return strings.HasPrefix(name, "PIP_") || strings.HasPrefix(name, "NPM_CONFIG_") || strings.HasPrefix(name, "UV_")
}
