// Package toolchain makes a project's own image: its base, its features, and a profile's agent on top.
//
// Everything in it may be hostile, and may have been copied from the project. So its builds get the network of the
// sandbox that will run it, and no more. The agent is installed elsewhere, and copied in.
package toolchain

import (
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/internal/plan"
	"lazaret/internal/plan/installing"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/image/build"
	"lazaret/lazaret-launch/internal/image/buildcontext"
	"lazaret/lazaret-launch/internal/image/imagestore"
	"lazaret/policy/egress"
)

// recipeVersion changes whenever the steps around the scripts do, so that older images are built again.
const recipeVersion = 3

//go:embed scripts
var scripts embed.FS

// script returns a command that runs one of the scripts.
func script(name string, args ...string) []string {
	text, err := scripts.ReadFile("scripts/" + name)
	if err != nil {
		panic(err) // it is part of the program
	}
	return append([]string{"/bin/sh", "-c", string(text), name}, args...)
}

// Name is the name of a project's image for one profile. Its tag stands for all that it was built from.
func Name(project, profile string) string {
	sum := sha256.Sum256([]byte(project + "\x00" + profile))
	return fmt.Sprintf("localhost/lazaret-project-%x", sum[:6])
}

// Maker makes the image for one plan.
type Maker struct {
	build.Builder
	Plan        plan.Plan
	Agent       image.Image // the zero Image if the profile has no agent
	OpenNetwork bool        // the user has allowed this build the public internet
	Say         func(line string)
	// Service, if set, names the service whose image this is. It is the Dockerfile's alone, and keeps its CMD.
	Service string

	files    *projectFiles // nil until one is needed
	text     string        // the Dockerfile for Podman; "" if the base is taken as it is
	inline   map[string]string
	bases    map[string]build.Base
	context  buildcontext.Files
	features map[string]buildcontext.Files // the local ones, by their folder
}

// Ensure returns the image, which it builds if its inputs have changed, or in any case if Update is set.
func (m *Maker) Ensure(ctx context.Context) (image.Image, error) {
	defer m.closeFiles()
	tag, err := m.readInputs(ctx)
	if err != nil {
		return image.Image{}, err
	}
	if m.Update || !imagestore.Known(m.Tools, m.Dirs, tag) {
		if err := m.buildOnce(ctx, tag); err != nil {
			return image.Image{}, err
		}
	}
	made, err := imagestore.Resolve(ctx, m.Tools, m.Dirs, tag, m.Progress)
	made.Name = m.name() // the same after each build, so that the layers above it carry over
	return made, err
}

func (m *Maker) closeFiles() {
	m.files.close()
	m.files = nil
}

func (m *Maker) name() string {
	if m.Service != "" {
		return Name(m.Plan.Project, "service "+m.Service)
	}
	return Name(m.Plan.Project, m.Plan.Profile)
}

// lock lets launches that start together share one build.
func (m *Maker) lock(ctx context.Context, name string) (filelock.Lock, error) {
	if err := os.MkdirAll(m.Dirs.Cache, 0o700); err != nil {
		return filelock.Lock{}, err
	}
	file := filepath.Join(m.Dirs.Cache, path.Base(name)+".lock")
	if filelock.Held(file) {
		m.Say("waiting for another launch, which is busy with this project's image")
	}
	return filelock.Take(ctx, file, filelock.Exclusive)
}

func (m *Maker) buildOnce(ctx context.Context, tag string) error {
	lock, err := m.lock(ctx, m.name())
	if err != nil {
		return err
	}
	defer lock.Release()
	previous, err := imagestore.ID(ctx, m.Tools, tag)
	if err != nil || previous != "" && !m.Update {
		return err
	}
	purpose := "profile " + m.Plan.Profile
	if m.Service != "" {
		purpose = "the service " + m.Service
	}
	m.Say("building this project's image for " + purpose + ", " + m.source())
	if err := m.build(ctx, tag); err != nil {
		return m.explain(err)
	}
	// A running sandbox's layers lie on the earlier image. The next build removes it.
	if !m.IsInUse(m.name()) {
		imagestore.DiscardOtherTags(ctx, m.Tools, tag, keptImages-1)
		imagestore.Discard(ctx, m.Tools, previous)
	}
	return nil
}

func (m *Maker) source() string {
	t := m.Plan.Toolchain
	return "from " + cmp.Or(t.Devcontainer, t.Dockerfile, t.Image)
}

// network returns the sandbox's rules, as its set-up has them. Nobody is asked about a name.
func (m *Maker) network() plan.Egress {
	e := installing.Egress(m.Plan.Egress)
	switch {
	case m.OpenNetwork:
		e.Mode = egress.Default
		e.Domains, e.Remembered = nil, nil
	case e.Mode == egress.Ask:
		e.Mode = egress.Listed
	}
	return e
}

// explain gives a failed build its cause and its fix.
func (m *Maker) explain(err error) error {
	failure, ok := errors.AsType[build.Failure](err)
	if !ok {
		return err
	}
	cause, hint := "cannot build this project's image "+m.source(), "the cause is in the output above"
	switch {
	case failure.Says("The agent's Node does not run"):
		cause = "the project's image cannot take the agent, whose Node does not run on it"
		hint = "use a base with a recent glibc and libstdc++, such as Debian, Ubuntu or Fedora; Alpine has neither"
	case failure.Says("The agent needs git"):
		cause = "the project's image cannot take the agent, which needs git"
		hint = "install git in the image"
	case failure.Says("failed to load /bin/sh"):
		cause = "the project's image has no /bin/sh"
		hint = "name a base that has a shell, or the stage that builds the project"
	case len(failure.Refused) > 0 && m.network().Mode != egress.Default:
		hint = "a build has the profile's network; to allow this one the public internet, run: " +
			"lazaret-launch build --open-network " + m.Plan.Profile
		if m.Plan.Branch {
			hint += " --branch"
		}
	}
	return fail.Hint(fmt.Errorf("%s: %w", cause, failure), failure.Advice(hint))
}
