package toolchain

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/image/build"
	"lazaret/lazaret-launch/internal/image/buildcontext"
	"lazaret/lazaret-launch/internal/image/dockerfile"
	"lazaret/lazaret-launch/internal/image/imagestore"
)

// readInputs finds all that the image is made of, and returns the tag that stands for it. A build sees nothing else,
// so an image serves just those sandboxes that would have built the same, on whichever branch.
func (m *Maker) readInputs(ctx context.Context) (tag string, err error) {
	t := m.Plan.Toolchain
	m.bases = map[string]build.Base{}
	described := map[string]dockerfile.Base{}
	for _, name := range t.Images {
		if m.bases[name], err = m.Base(ctx, imagestore.AsDockerNames(ctx, m.Tools, m.Dirs, name)); err != nil {
			return "", err
		}
		described[name] = describe(m.bases[name])
	}
	m.text = ""
	if t.Dockerfile != "" {
		options := dockerfile.Options{Args: t.Args, Target: t.Target, Bases: described, Service: m.Service != ""}
		if err := m.readDockerfile(ctx, options); err != nil {
			return "", err
		}
	}
	sum := sha256.New()
	// Printed like this, a map is in order and each string ends unmistakably.
	_, _ = fmt.Fprintf(sum, "%d %q %q %q\n", recipeVersion, m.context.Digests(), m.inline, t.Features)
	_, _ = fmt.Fprintf(sum, "%q %q %q\n", []string{m.Agent.ID, m.bases[t.Image].ID, m.text, t.User},
		t.FeatureOrder, t.Links)
	for _, name := range []string{"feature.sh", "probe.sh", "pack-agent.sh", "add-agent.sh"} {
		_, _ = fmt.Fprintf(sum, "%q\n", script(name))
	}
	m.features = map[string]buildcontext.Files{}
	for _, feature := range t.Features {
		if feature.Dir == "" {
			continue
		}
		if m.features[feature.Dir], err = m.list(ctx, feature.Dir, []string{"."}); err != nil {
			return "", fmt.Errorf("%s: %w", feature.Dir, err)
		}
		_, _ = fmt.Fprintln(sum, m.features[feature.Dir].Digests())
	}
	return fmt.Sprintf("%s:%x", m.name(), sum.Sum(nil)[:12]), nil
}

func describe(base build.Base) dockerfile.Base {
	return dockerfile.Base{ID: base.ID, Dir: base.Service.Dir, Env: base.Env, Shell: base.Shell, Triggers: base.OnBuild}
}

func (m *Maker) readDockerfile(ctx context.Context, options dockerfile.Options) error {
	t := m.Plan.Toolchain
	recipe, err := dockerfile.Parse(t.Dockerfile, t.Text, options)
	if err != nil {
		return err
	}
	if len(recipe.Sources) > 0 {
		m.context, err = m.list(ctx, t.Context, recipe.Sources, t.Dockerfile+".dockerignore",
			path.Join(t.Context, ".containerignore"), path.Join(t.Context, ".dockerignore"))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", t.Dockerfile, err)
	}
	m.text, m.inline = recipe.Text(m.context.Matches), recipe.Inline
	return nil
}

// list finds the files that sources name in dir. The first of ignoreFiles that exists says what to leave out.
func (m *Maker) list(
	ctx context.Context, dir string, sources []string, ignoreFiles ...string,
) (buildcontext.Files, error) {
	if m.files == nil {
		var err error
		if m.files, err = openFiles(ctx, m.Dirs, m.Plan); err != nil {
			return buildcontext.Files{}, err
		}
	}
	s := buildcontext.Selection{
		From: m.files.source(), Dir: dir, Sources: sources, Withheld: m.files.withheld(dir, sources),
	}
	for _, name := range ignoreFiles {
		var err error
		if s.Ignore, err = m.files.text(name); err == nil {
			break
		} else if !errors.Is(err, fs.ErrNotExist) {
			return buildcontext.Files{}, err
		}
	}
	files, err := s.List()
	if errors.Is(err, buildcontext.ErrAbsent) && m.files.onlyCommit {
		err = fail.New(err.Error(), "the image of a private checkout is built from your last commit: commit the file, "+
			"and keep it out of hide and .dockerignore")
	}
	return files, err
}
