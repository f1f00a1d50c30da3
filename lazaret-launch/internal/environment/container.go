package environment

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/placeholder"
	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/reader"
)

// maxValue is the kernel's own limit for one variable, since each could double the one before.
const maxValue = 128 << 10

// addContainer puts a dev container into a plan. The setup of lazaret.toml outranks its create commands.
func (r *Reading) addContainer(p *plan.Plan, c proto.Container) error {
	t := p.Toolchain
	t.Image, t.FeatureOrder, t.Ports, t.Links, t.Folder = c.Image, c.FeatureOrder, c.Ports, c.Links, c.Folder
	t.User, t.Env, t.Hooks, t.Start = c.Settings.User, c.Settings.Env, c.Settings.Hooks, c.Settings.Hooks.PostStart
	t.Hosts = c.Hosts
	for _, what := range c.Ignored {
		t.Ignored = append(t.Ignored, escape.Text(what))
	}
	for _, wanted := range c.Features {
		feature := plan.Feature{ID: wanted.ID, Options: byName(wanted.Options), Dir: wanted.Dir}
		if feature.Dir != "" {
			var err error
			description := proto.Want{Name: path.Join(feature.Dir, proto.FeatureFile)}
			if feature.Metadata, err = proto.Files(r.file).Text(description); err != nil {
				return err
			}
		}
		t.Features = append(t.Features, feature)
	}
	if p.Setup != nil {
		t.Hooks = plan.Hooks{PostCreate: "(\n" + p.Setup.Command + "\n)", PostStart: t.Start}
	} else if create := t.Hooks.Create(); create != "" {
		p.Setup = &plan.Setup{Command: create, Inputs: t.SetupInputs}
	}
	return nil
}

// AddImage lays a plan's dev container over what its image, with the features on it, says in its label.
func AddImage(d dirs.Dirs, p *plan.Plan, img image.Image) error {
	t := p.Toolchain
	if t == nil || t.Devcontainer == "" || img.Devcontainer == "" {
		return nil
	}
	question := proto.Label{Text: img.Devcontainer, Project: filepath.Base(p.Project), Folder: t.Folder}
	beneath, err := reader.Label(d, question)
	if err != nil {
		return err
	}
	t.Env, t.Hooks = slices.Concat(beneath.Env, t.Env), beneath.Hooks.Then(t.Hooks)
	t.Start = t.Hooks.PostStart
	if beneath.Hooks.Create() != "" {
		p.Setup = &plan.Setup{Command: t.Hooks.Create(), Inputs: t.SetupInputs}
	}
	return nil
}

// Variables lays a dev container's variables over an image's, with each ${containerEnv:NAME} filled in, and returns
// the former.
func Variables(variables []plan.Variable, image []string) []plan.Variable {
	values := map[string]string{}
	for _, entry := range image {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	values["HOME"] = plan.Home
	var filled []plan.Variable
	for _, v := range variables {
		v.Value = placeholder.Replace(v.Value, func(kind, name, fallback string) (string, bool) {
			if value, set := values[name]; set {
				return value, kind == "containerEnv"
			}
			return fallback, kind == "containerEnv"
		})
		v.Value = v.Value[:min(len(v.Value), maxValue)]
		values[v.Name] = v.Value
		filled = append(filled, v)
	}
	return filled
}
