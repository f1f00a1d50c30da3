// Package build is the launcher's side of one sandboxed build: its directory, its base images and its output.
// A keeper does the building.
package build

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/image/imagestore"
	"lazaret/lazaret-launch/internal/podman"
)

// Builder holds what every build needs.
type Builder struct {
	Tools    podman.Tools
	Dirs     dirs.Dirs
	Progress io.Writer
	Fresh    bool // use no cached layer
	Update   bool // look for newer base images
	// Run has a keeper build spec behind a router with these rules. It returns the router's closing lines.
	Run func(ctx context.Context, spec podman.BuildSpec, egress plan.Egress, output io.Writer) ([]string, error)
}

// Job is one build.
type Job struct {
	Spec          podman.BuildSpec // without Dir
	Containerfile string
	Files         map[string]string      // by their path in the build's directory
	Fill          func(dir string) error // adds to the context, if set
	Egress        plan.Egress
	// Show returns what a person should see of one line of output, or "". It may be nil.
	Show func(line string) string
}

// Failure is a build that Podman could not finish.
type Failure struct {
	Cause   error
	Output  string   // its end
	Refused []string // the router's closing lines
}

func (f Failure) Error() string {
	return strings.Join(append([]string{f.Cause.Error()}, f.Refused...), "\n")
}

// Says reports whether the output holds any of texts.
func (f Failure) Says(texts ...string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(f.Output, text) })
}

// Advice names the fix for the failures that any build can have, or returns otherwise.
func (f Failure) Advice(otherwise string) string {
	if f.Says("no space left on device", "No space left on device", "ENOSPC") {
		return "free some room in Podman's storage; podman image prune removes unused images"
	}
	return otherwise
}

// Build makes the job's image. Its name moves only when the build has succeeded.
func (b Builder) Build(ctx context.Context, job Job) error {
	dir, err := b.tempDir()
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := job.write(dir); err != nil {
		return err
	}
	spec := job.Spec
	spec.Dir, spec.Fresh = dir, b.Fresh
	spec.Program = filepath.Join(b.Dirs.Bin, "lazaret-step")
	output := &progress{out: b.Progress, show: job.Show}
	refused, err := b.Run(ctx, spec, job.Egress, output)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return errors.New("the build was interrupted")
	case !output.hasBegun: // Podman never ran
		return err
	}
	return Failure{Cause: err, Output: output.finish(), Refused: refused}
}

// IsInUse reports whether a sandbox runs on an image of that name.
func (b Builder) IsInUse(name string) bool {
	usesIt := func(live manifest.Manifest) bool { return live.Image == name }
	return slices.ContainsFunc(manifest.List(b.Dirs.Run), usesIt)
}

// tempDir makes a private directory on the disk that builds use.
func (b Builder) tempDir() (dir string, err error) {
	if err = os.MkdirAll(b.Dirs.Cache, 0o700); err == nil {
		dir, err = os.MkdirTemp(b.Dirs.Cache, "input-")
	}
	return dir, fail.Hint(err, "check that "+b.Dirs.Cache+" is writable and that its disk has room")
}

func (job Job) write(dir string) error {
	contextDir := filepath.Join(dir, podman.BuildContext)
	errs := []error{
		os.Mkdir(contextDir, 0o755),
		os.WriteFile(filepath.Join(dir, podman.BuildFile), []byte(job.Containerfile), 0o600),
	}
	for name, content := range job.Files {
		path := filepath.Join(dir, name)
		errs = append(errs, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
		errs = append(errs, os.Chmod(path, 0o644)) // whatever the umask: the mode goes into the image
	}
	if err := errors.Join(errs...); err != nil {
		return fail.Hint(err, "check that the disk has room")
	}
	if job.Fill == nil {
		return nil
	}
	return job.Fill(contextDir)
}

// Base is an image to build on. Its ONBUILD instructions have been taken out of it.
type Base struct {
	image.Image
	Inherited
}

// Base returns an image to build on, which it pulls if need be.
func (b Builder) Base(ctx context.Context, name string) (base Base, err error) {
	if b.Update {
		imagestore.Refresh(ctx, b.Tools, name, b.Progress)
	}
	if base.Image, err = imagestore.Resolve(ctx, b.Tools, b.Dirs, name, b.Progress); err != nil {
		return base, err
	}
	base.Image, base.Inherited, err = AsBase(ctx, b.Tools, b.Dirs, base.Image)
	return base, err
}
