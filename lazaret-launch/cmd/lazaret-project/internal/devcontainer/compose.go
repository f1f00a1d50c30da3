package devcontainer

import (
	"cmp"
	"fmt"
	"slices"

	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
	"lazaret/lazaret-launch/cmd/lazaret-project/internal/compose"
)

// ReadEnvironment reads a project's dev container and its services. A compose file that both name is read once.
func ReadEnvironment(question proto.Environment, files proto.Files) (found proto.Found, err error) {
	r := &reader{question: question, project: question.Project, files: files}
	if question.Devcontainer != "" {
		if err := r.read(question.Devcontainer); err != nil {
			return found, err
		}
		found.Container = &r.Container
	}
	project, chosen := r.composed, r.chosen
	var notes []string
	if len(question.Compose) > 0 && !slices.Equal(question.Compose, chosen.Files) {
		if project != nil {
			notes = project.Notes()
		}
		chosen = plan.Compose{Files: question.Compose, Own: chosen.Own}
		if project, err = compose.Open(question, chosen.Files, files); err != nil {
			return found, err
		}
	}
	if project == nil {
		return found, nil
	}
	choice := compose.Choice{Own: chosen.Own, Only: chosen.Only, Skip: question.Skip, Replaced: question.Replaced}
	found.Services, err = project.Start(choice)
	chosen.Notes = slices.Concat(notes, project.Notes())
	found.Compose, found.LeftOut = &chosen, project.LeftOut
	return found, err
}

// readCompose takes the image and variables from the file's own service.
func (r *reader) readCompose(files []string) {
	if len(files) > maxComposeFiles {
		r.refuse("dockerComposeFile", fmt.Sprintf("has more than %d entries", maxComposeFiles), "remove some")
	}
	r.chosen = plan.Compose{Own: r.text("service")}
	r.chosen.Only = take[[]string](&r.fields, "runServices", "an array of strings")
	for _, file := range files {
		r.chosen.Files = append(r.chosen.Files, r.inProject("dockerComposeFile", r.dir, file))
	}
	if r.err == nil {
		r.composed, r.err = compose.Open(r.question, r.chosen.Files, r.files)
	}
	if r.err == nil && !slices.Contains(r.composed.Services(), r.chosen.Own) {
		r.refuse("service", "must name a service of dockerComposeFile", "correct it")
	}
	if r.err != nil {
		return
	}
	own, err := r.composed.ReadOwn(r.chosen.Own)
	r.err = cmp.Or(r.err, err)
	r.Image, r.Build, r.Settings.User, r.Links = own.Image, own.Build, own.User, own.Links
	r.Hosts = own.Hosts
	r.addEnv("environment", own.Env)
	for _, hook := range own.PostStart {
		r.Settings.Hooks = r.Settings.Hooks.Then(plan.Hooks{PostStart: hookScript(hook, own.Dir)})
	}
	for _, key := range own.Ignored {
		r.ignore(r.chosen.Own + "." + key)
	}
}
