// Package environment completes a plan from the files that [project] names: a Dockerfile, a devcontainer.json and
// compose files. It notes each file that is not as the user agreed to it, and says what they come to.
package environment

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/config"
	"lazaret/lazaret-launch/internal/config/projectfile"
	"lazaret/lazaret-launch/internal/image/dockerfile"
	"lazaret/lazaret-launch/internal/reader"
	"lazaret/lazaret-launch/internal/services/roster"
	"lazaret/lazaret-launch/internal/services/roster/admit"
)

// Reading is one reading of a project's files. Nothing may be built or started from its plan while one is not agreed.
type Reading struct {
	store   projectfile.Store
	sources *sources
	read    map[proto.Want]proto.File
	changed []change
	edited  []string // the files whose committed version was taken
	summary []string // what the files come to; escaped
	notes   []string // where a launch departs from them; escaped
}

// Read completes p. In a preview, which is for trust, a variable that a launch may still set is not required.
func Read(ctx context.Context, d dirs.Dirs, p *plan.Plan, preview bool) (*Reading, error) {
	r := &Reading{
		store:   projectfile.Store{StateDir: d.State, Root: p.Project},
		sources: newSources(ctx, d, *p), read: map[proto.Want]proto.File{},
	}
	defer r.sources.close()
	var found proto.Found
	if question := questionFor(*p); question.Devcontainer != "" || len(question.Compose) > 0 {
		question.Preview = preview
		var err error
		if found, err = reader.Environment(d, question, r.file); err != nil {
			return nil, err
		}
	}
	if err := r.addToolchain(p, found.Container); err != nil {
		return nil, err
	}
	if err := r.addServices(p, found); err != nil {
		return nil, err
	}
	if len(r.edited) > 0 {
		p.Warnings = append(p.Warnings, "a private checkout gets "+strings.Join(r.edited, ", ")+
			" from your last commit; commit your changes, or try them in place")
	}
	if err := admit.Check(p.Services, p.Egress.HostPorts); err != nil && !preview {
		return nil, err
	} else if err != nil {
		r.note("no sandbox can start: " + err.Error() + "; " + fail.HintOf(err))
	}
	return r, nil
}

// Preview reads the files that a launch of any profile would. A profile's variables or reveal may lead to further ones.
func Preview(ctx context.Context, c *config.Config, h config.Host) (*Reading, error) {
	p := c.ProjectPlan(h, "")
	r, err := Read(ctx, h.Dirs, &p, true)
	if err != nil {
		return r, err
	}
	private := c.ProjectPlan(h, "")
	private.Branch = true
	if other, err := Read(ctx, h.Dirs, &private, true); err == nil && len(other.edited) > 0 {
		r.add(other)
	}
	if p.Compose == nil {
		return r, nil
	}
	for _, profile := range c.Profiles() {
		p := c.ProjectPlan(h, profile)
		if !r.mayDifferFor(p) {
			continue
		}
		if other, err := Read(ctx, h.Dirs, &p, true); err == nil { // its launch reports an error
			r.add(other)
		}
	}
	return r, nil
}

// mayDifferFor is false if p sets no variable that a file mentions, and gives away no other files.
func (r *Reading) mayDifferFor(p plan.Plan) bool {
	before := r.sources.plan
	for _, file := range r.read {
		for _, v := range p.Env {
			if strings.Contains(file.Text, v.Name) && !slices.Contains(before.Env, v) {
				return true
			}
		}
	}
	return !slices.Equal(p.Hide, before.Hide) || !slices.Equal(p.Reveal, before.Reveal) ||
		!slices.Equal(p.Copy, before.Copy)
}

func questionFor(p plan.Plan) proto.Environment {
	question := proto.Environment{Project: filepath.Base(p.Project), Skip: p.Skip}
	if p.Toolchain != nil {
		question.Devcontainer = p.Toolchain.Devcontainer
	}
	if p.Compose != nil {
		question.Compose = p.Compose.Files
	}
	for _, variable := range p.Env {
		if variable.From == "" { // a value of the host's could end in an image's name, or in what sandboxes share
			question.Variables = append(question.Variables, variable)
		}
	}
	for _, service := range p.Services {
		question.Replaced = append(question.Replaced, service.Name)
	}
	return question
}

func (r *Reading) addToolchain(p *plan.Plan, container *proto.Container) error {
	t := p.Toolchain
	if t == nil {
		return nil
	}
	var build *proto.Build
	if container != nil {
		build = container.Build
		if err := r.addContainer(p, *container); err != nil {
			return err
		}
	} else if t.Dockerfile != "" {
		build = &proto.Build{Dockerfile: t.Dockerfile, Context: t.Context}
	}
	commands, err := r.readImage(t, build, false)
	if err != nil {
		return err
	}
	r.describeToolchain(*t, commands, container)
	return nil
}

// readImage reads the Dockerfile, if there is one, and checks every image's name before anything is pulled.
func (r *Reading) readImage(t *plan.Toolchain, build *proto.Build, isService bool) (commands []string, err error) {
	source := t.Devcontainer
	t.Images = []string{t.Image}
	if build != nil {
		source = build.Dockerfile
		t.Dockerfile, t.Context, t.Target, t.Text = build.Dockerfile, build.Context, build.Target, build.Inline
		t.Args = byName(build.Args)
		if t.Text == "" {
			if t.Text, err = proto.Files(r.file).Text(proto.Want{Name: t.Dockerfile}); err != nil {
				return nil, err
			}
		}
		options := dockerfile.Options{Args: t.Args, Target: t.Target, Service: isService}
		recipe, err := dockerfile.Parse(t.Dockerfile, t.Text, options)
		if err != nil {
			return nil, err
		}
		t.Images, t.Ignored, commands = recipe.Images, slices.Concat(t.Ignored, recipe.Skipped), recipe.Commands
	}
	for _, name := range t.Images {
		if _, err := config.ParseProjectImage(name); err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
	}
	return commands, nil
}

func byName(variables []plan.Variable) map[string]string {
	values := map[string]string{}
	for _, variable := range variables {
		values[variable.Name] = variable.Value
	}
	return values
}

// addServices adds those of the compose files. One that lazaret.toml describes takes the place of its namesake there.
func (r *Reading) addServices(p *plan.Plan, found proto.Found) error {
	p.Compose = found.Compose
	if p.Compose == nil {
		return nil
	}
	for _, service := range found.Services {
		s := service.Settings
		s.FromCompose = true
		commands, err := r.completeService(&s, service.Build)
		if err != nil {
			hint := strings.Join(append(s.Lacks, fail.HintOf(err)), "\n") // an unset variable is the usual cause
			return fail.Hint(fmt.Errorf("service %s: %w", s.Name, err), roster.WithSkipAdvice(hint, s.Name))
		}
		p.Services = append(p.Services, s)
		r.describeService(s, commands)
		p.Compose.Notes = append(p.Compose.Notes, s.Lacks[len(service.Settings.Lacks):]...)
	}
	for i, note := range p.Compose.Notes {
		p.Compose.Notes[i] = escape.Text(note)
		r.note(note)
	}
	r.show("", found.LeftOut...)
	for _, line := range found.LeftOut {
		p.Compose.Notes = append(p.Compose.Notes, escape.Text(line))
	}
	return nil
}

func (r *Reading) completeService(s *plan.Service, build *proto.Build) (commands []string, err error) {
	if build == nil {
		_, err = config.ParseProjectImage(s.Image)
	} else {
		s.Build = &plan.Toolchain{}
		commands, err = r.readImage(s.Build, build, true)
	}
	if err != nil {
		return nil, err
	}
	return commands, r.sources.settleMounts(s)
}
