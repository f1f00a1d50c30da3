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
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/filelock"
	"lazaret/internal/plan"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/config/projectfile"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/image/build"
	"lazaret/lazaret-launch/internal/image/buildcontext"
	"lazaret/lazaret-launch/internal/image/dockerfile"
	"lazaret/policy/egress"
	"lazaret/policy/hide"
	"lazaret/policy/protect"
)

// recipeVersion changes whenever the steps around the scripts do, so that older images are built again.
const recipeVersion = 1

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

// WithStart returns a command that runs the toolchain's start command first, if it has one.
func WithStart(t *plan.Toolchain, command []string) []string {
	if t == nil || t.Start == "" {
		return command
	}
	return append(script("start.sh", t.Start), command...)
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

	recipe   *dockerfile.Recipe // nil without a Dockerfile
	bases    map[string]image.Image
	context  buildcontext.Files
	features map[string]buildcontext.Files // the local ones, by their folder
}

// Ensure returns the image, which it builds if its inputs have changed, or in any case if Update is set.
func (m *Maker) Ensure(ctx context.Context) (image.Image, error) {
	tag, err := m.readInputs(ctx)
	if err != nil {
		return image.Image{}, err
	}
	if m.Update || !image.Known(m.Tools, m.Dirs, tag) {
		if err := m.buildOnce(ctx, tag); err != nil {
			return image.Image{}, err
		}
	}
	made, err := image.Resolve(ctx, m.Tools, m.Dirs, tag, m.Progress)
	made.Name = m.name() // the same after each build, so that the layers above it carry over
	return made, err
}

func (m *Maker) name() string { return Name(m.Plan.Project, m.Plan.Profile) }

// buildOnce lets launches that start together share one build.
func (m *Maker) buildOnce(ctx context.Context, tag string) error {
	if err := os.MkdirAll(m.Dirs.Cache, 0o700); err != nil {
		return err
	}
	lockFile := filepath.Join(m.Dirs.Cache, path.Base(m.name())+".lock")
	if filelock.Held(lockFile) {
		m.Say("waiting for another launch, which is busy with this project's image")
	}
	lock, err := filelock.Take(ctx, lockFile, filelock.Exclusive)
	if err != nil {
		return err
	}
	defer lock.Release()
	previous, err := image.ID(ctx, m.Tools, tag)
	if err != nil || previous != "" && !m.Update {
		return err
	}
	m.Say("building this project's image for profile " + m.Plan.Profile + ", " + m.source())
	if err := m.build(ctx, tag); err != nil {
		return err
	}
	// A running sandbox's layers lie on the earlier image. The next build removes it.
	if !slices.ContainsFunc(manifest.List(m.Dirs.Run), func(live manifest.Manifest) bool {
		return live.Image == m.name()
	}) {
		image.DiscardOtherTags(ctx, m.Tools, tag)
		image.Discard(ctx, m.Tools, previous)
	}
	return nil
}

func (m *Maker) source() string {
	t := m.Plan.Toolchain
	return "from " + cmp.Or(t.Devcontainer, t.Dockerfile, t.Image)
}

// readInputs finds all that the image is made of, and returns the tag that stands for it.
func (m *Maker) readInputs(ctx context.Context) (tag string, err error) {
	t := m.Plan.Toolchain
	m.bases = map[string]image.Image{}
	for _, name := range t.Images {
		if m.bases[name], err = m.Base(ctx, image.AsDockerNames(ctx, m.Tools, m.Dirs, name)); err != nil {
			return "", err
		}
	}
	if err := m.listFiles(); err != nil {
		return "", err
	}
	sum := sha256.New()
	// Printed like this, a map is in order and each string ends unmistakably.
	_, _ = fmt.Fprintf(sum, "%d %q %q %q\n", recipeVersion, m.baseIDs(), t.Args, t.Features)
	_, _ = fmt.Fprintf(sum, "%q %q\n", []string{m.Agent.ID, t.Image, t.Text, t.Target, t.User}, t.FeatureOrder)
	for _, name := range []string{"feature.sh", "probe.sh", "pack-agent.sh", "add-agent.sh"} {
		_, _ = fmt.Fprintf(sum, "%q\n", script(name))
	}
	err = m.context.Digest(sum)
	for _, feature := range t.Features {
		err = errors.Join(err, m.features[feature.Dir].Digest(sum))
	}
	return fmt.Sprintf("%s:%x", m.name(), sum.Sum(nil)[:12]), err
}

func (m *Maker) baseIDs() map[string]string {
	ids := map[string]string{}
	for name, base := range m.bases {
		ids[name] = base.ID
	}
	return ids
}

func (m *Maker) listFiles() error {
	t := m.Plan.Toolchain
	hidden, err := hide.Compile(m.Plan.Hide)
	if err != nil {
		return err
	}
	withheld := func(name string, isDir bool) bool {
		return hidden.Covers(name, isDir) || protect.Within(path.Join(plan.Workspace, name), m.Plan.SandboxDirs...)
	}
	m.features = map[string]buildcontext.Files{}
	for _, feature := range t.Features {
		if feature.Dir != "" {
			whole := buildcontext.Selection{Project: m.Plan.Project, Dir: feature.Dir, Sources: []string{"."},
				Withheld: withheld}
			if m.features[feature.Dir], err = whole.List(); err != nil {
				return err
			}
		}
	}
	if t.Dockerfile == "" {
		return nil
	}
	if m.recipe, err = dockerfile.Parse(t.Dockerfile, t.Text,
		dockerfile.Options{Args: t.Args, Target: t.Target}); err != nil {
		return err
	}
	named := buildcontext.Selection{
		Project: m.Plan.Project, Dir: t.Context, Sources: m.recipe.Sources, Mounted: m.recipe.Mounted,
		Withheld: func(name string, isDir bool) bool {
			return withheld(name, isDir) || !isDir && m.isUnnamedSecret(name)
		},
	}
	if named.Ignore, err = m.readIgnoreFile(); err != nil {
		return err
	}
	if m.context, err = named.List(); err != nil {
		return fmt.Errorf("%s: %w", t.Dockerfile, err)
	}
	return nil
}

// isUnnamedSecret keeps "COPY . ." from taking a likely secret along, which a private checkout would not have.
func (m *Maker) isUnnamedSecret(name string) bool {
	names := func(source string) bool { return path.Join(m.Plan.Toolchain.Context, source) == name }
	return hide.Suspect(name) == hide.Likely &&
		!slices.ContainsFunc(slices.Concat(m.recipe.Sources, m.recipe.Mounted), names)
}

// readIgnoreFile returns the first of the files in which Docker and Podman look for what to leave out of a context.
func (m *Maker) readIgnoreFile() (string, error) {
	t := m.Plan.Toolchain
	for _, name := range []string{t.Dockerfile + ".dockerignore", path.Join(t.Context, ".containerignore"),
		path.Join(t.Context, ".dockerignore")} {
		if text, err := projectfile.ReadText(m.Plan.Project, name); !errors.Is(err, fs.ErrNotExist) {
			return text, err
		}
	}
	return "", nil
}

// network returns the sandbox's rules, as its set-up has them. Nobody is asked about a name.
func (m *Maker) network() plan.Egress {
	e := m.Plan.Egress.ForSetup()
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
	case failure.Says(`failed to load /bin/sh`, `"/bin/sh": no such file`):
		cause = "the project's image has no /bin/sh"
		hint = "name a base that has a shell, or the stage that builds the project"
	case len(failure.Refused) > 0 && m.network().Mode != egress.Default:
		hint = "a build has the profile's network; to allow this one the public internet, run: " +
			"lazaret-launch build --open-network " +
			m.Plan.Profile
	}
	return fail.Hint(fmt.Errorf("%s: %w", strings.TrimSpace(cause), failure), failure.Advice(hint))
}
