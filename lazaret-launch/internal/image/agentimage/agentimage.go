// Package agentimage builds an agent's image from the embedded Containerfile.
//
// The build sees no project, no profile and none of the user's tokens. Like every build it runs under gVisor, behind a
// router.
package agentimage

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/image/build"
	"lazaret/lazaret-launch/internal/podman"
)

// Containerfile is the recipe. Its arguments are BASE, PACKAGE, VERSION and STAMP.
//
//go:embed Containerfile
var Containerfile string

// Build makes the image called name. A failure leaves the earlier image in use.
func Build(ctx context.Context, b build.Builder, name string, recipe plan.Build, egress plan.Egress) error {
	base, err := b.Base(ctx, recipe.Base)
	if err != nil {
		return fail.Hint(fmt.Errorf("the base image %s could not be fetched: %w", recipe.Base, err),
			"check the network, or give another base, by its full name, with --base")
	}
	userRC, _ := os.ReadFile(filepath.Join(b.Dirs.Home, ".npmrc")) // most users have none
	err = b.Build(ctx, build.Job{
		Spec: podman.BuildSpec{
			Tag: name,
			Args: []string{
				"BASE=" + base.ID, "PACKAGE=" + recipe.Package, "VERSION=" + recipe.Version,
				"STAMP=" + strconv.FormatInt(time.Now().UnixNano(), 10),
			},
			Secrets: []string{"npmrc", "ca"}, // so that neither is kept in the image
		},
		Containerfile: Containerfile,
		Files: map[string]string{
			"npmrc": registrySettings(string(userRC), os.Getenv),
			"ca":    string(hostAuthorities()),
		},
		Egress: egress,
		Show:   nameSteps,
	})
	if failure, ok := errors.AsType[build.Failure](err); ok {
		return fail.Hint(fmt.Errorf("cannot build %s: %w", name, err), failure.Advice(advise(failure, recipe)))
	}
	return err
}
