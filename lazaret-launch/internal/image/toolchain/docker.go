package toolchain

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/image/build"
	"lazaret/lazaret-launch/internal/image/dockerfile"
	"lazaret/lazaret-launch/internal/image/imagestore"
)

// dockerPrograms are what init needs for an engine.
var dockerPrograms = []string{"dockerd", "docker", "iptables-legacy"}

// WithDocker returns base if it has a Docker engine, and else base with a layer that adds its distribution's.
func (m *Maker) WithDocker(ctx context.Context, base image.Image) (image.Image, error) {
	if imagestore.HasPrograms(base, dockerPrograms) {
		return base, nil
	}
	if m.Plan.Image == plan.HostImage {
		return base, fail.New(`docker = true, but image = "host" has only this machine's programs, and needs `+
			strings.Join(dockerPrograms, ", "),
			"launch a profile that has an image, which is given them, or install them here; no daemon has to run")
	}
	steps := "USER 0:0\n" + dockerfile.Run("the engine, from apt", script("add-docker.sh"))
	nameSum, tagSum := sha256.Sum256([]byte(base.Name)), sha256.Sum256([]byte(base.ID+steps))
	name := fmt.Sprintf("localhost/lazaret-docker-%x", nameSum[:6])
	tag := fmt.Sprintf("%s:%x", name, tagSum[:12])
	if !imagestore.Known(m.Tools, m.Dirs, tag) {
		if err := m.addDocker(ctx, base, steps, tag); err != nil {
			return base, explainDocker(base, err)
		}
	}
	made, err := imagestore.Resolve(ctx, m.Tools, m.Dirs, tag, m.Progress)
	made.Name = name // the same after each build, so that the layers above it carry over
	return made, err
}

func (m *Maker) addDocker(ctx context.Context, base image.Image, steps, tag string) error {
	lock, err := m.lock(ctx, "docker")
	if err != nil {
		return err
	}
	defer lock.Release()
	if id, err := imagestore.ID(ctx, m.Tools, tag); err != nil || id != "" {
		return err
	}
	m.Say("adding a Docker engine to " + base.Name + ", once")
	if base, _, err = build.AsBase(ctx, m.Tools, m.Dirs, base); err != nil {
		return err
	}
	job := build.Job{Containerfile: "FROM " + base.ID + "\n" + steps, Show: showOwnSteps}
	if err := m.run(ctx, tag, job); err != nil {
		return err
	}
	imagestore.DiscardOtherTags(ctx, m.Tools, tag, keptImages-1) // Podman keeps one that a sandbox runs on
	return nil
}

func explainDocker(base image.Image, err error) error {
	failure, ok := errors.AsType[build.Failure](err)
	if !ok {
		return err
	}
	hint := "install " + strings.Join(dockerPrograms, ", ") + " in the image, or take docker = true out"
	if !failure.Says("This image has no apt.") {
		hint = "apt needs its mirror, which @packages in allow_domains opens for Debian and Ubuntu; or " + hint
	}
	return fail.Hint(fmt.Errorf("cannot add a Docker engine to %s: %w", base.Name, failure), failure.Advice(hint))
}
