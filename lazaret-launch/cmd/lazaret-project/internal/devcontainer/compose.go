package devcontainer

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
	"lazaret/lazaret-launch/cmd/lazaret-project/internal/compose"
	"lazaret/policy/subpath"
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
	r.Hosts, r.own = own.Hosts, own
	r.addEnv("environment", own.Env)
	for _, hook := range own.PostStart {
		r.Settings.Hooks = r.Settings.Hooks.Then(plan.Hooks{PostStart: r.hookScript(hook, own.Dir)})
	}
	for _, key := range own.Ignored {
		r.ignore(r.chosen.Own + "." + key)
	}
}

// hookScript writes a compose file's hook for a shell. Like all in a sandbox, it runs as root.
func (r *reader) hookScript(hook plan.ServiceHook, workingDir string) string {
	words := []string{"env"}
	for _, entry := range hook.Env {
		name, value, _ := strings.Cut(entry, "=")
		words = append(words, shellQuote(name)+"="+r.byVariable(name, value))
	}
	for _, word := range hook.Command {
		words = append(words, shellQuote(word))
	}
	return "(cd " + shellQuote(cmp.Or(hook.Dir, workingDir, ".")) + " && " + strings.Join(words, " ") + ")"
}

// byVariable returns a word for a shell that stands for value. A script is printed whole, whereas a variable whose name
// looks secret is hidden, so the new variable's name ends in name.
func (r *reader) byVariable(name, value string) string {
	variable := fmt.Sprintf("LAZARET_%d_%s", len(r.Settings.Env), notInWord.ReplaceAllString(name, "_"))
	r.addEnv("environment", []plan.Variable{{Name: variable, Value: value}})
	return `"$` + variable + `"`
}

var notInWord = regexp.MustCompile(`\W`)

// addOwnFiles has the own service's files written before any other command, in the set-up and at each start.
func (r *reader) addOwnFiles() {
	var commands []string
	if r.own.Resolver != "" {
		lines := strings.ReplaceAll(r.own.Resolver, "\n", `\n`)
		commands = append(commands, "printf %b "+shellQuote(lines)+" >>/etc/resolv.conf")
	}
	for _, file := range r.own.Files {
		// A mount would only cover a file of the project, and this would overwrite it.
		holdsIt := func(link plan.Link) bool { return subpath.Within(file.Path, link.At) }
		isInProject := subpath.Within(file.Path, plan.Workspace) || slices.ContainsFunc(r.Links, holdsIt)
		if isInProject || len(*file.Text) > maxInlineFile {
			r.ignore(r.chosen.Own + ": the file at " + file.Path)
			continue
		}
		commands = append(commands, "mkdir -p "+shellQuote(path.Dir(file.Path))+
			" && printf %s "+r.byVariable("SECRET", *file.Text)+
			fmt.Sprintf(" | install -o %d -g %d -m %o /dev/stdin ", file.UID, file.GID, file.Mode)+
			shellQuote(file.Path))
	}
	first := plan.Hooks{PostStart: plan.Script(commands...)}
	if r.Settings.Hooks.Create() != "" {
		first.OnCreate = first.PostStart
	}
	r.Settings.Hooks = first.Then(r.Settings.Hooks)
}
