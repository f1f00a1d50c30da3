// Package upgrade holds today's binaries to the promises of the releases: what they stored opens whole, and their
// commands, flags, keys, JSON fields and Go API still work.
package upgrade

import (
	"errors"
	"os/exec"
	"sync"
	"testing"

	"lazaret/tests/lab"
)

const (
	firstRelease  = "6806e77"
	secondRelease = "2b94f07"

	releaseBins = "/tmp/release-" // in the lab's own /tmp, where every user can reach them
	releaseBin  = releaseBins + firstRelease
)

func TestMain(m *testing.M) {
	lab.BuildRelease(firstRelease)
	lab.BuildRelease(secondRelease)
	lab.Main(m)
}

var copyReleases = sync.OnceValue(func() (err error) {
	for _, release := range []string{firstRelease, secondRelease} {
		script := `cp -R "$1/bin" "$2" && chmod -R 755 "$2"`
		err = errors.Join(err, exec.Command("sh", "-c", script, "sh", lab.ReleaseDir(release), releaseBins+release).Run())
	}
	return err
})

// login returns one user twice: with the first release's binaries on PATH, and with today's. The project has a commit.
func login(t *testing.T) (then, now *lab.User) {
	t.Helper()
	return loginTo(t, firstRelease)
}

func loginTo(t *testing.T, release string) (then, now *lab.User) {
	t.Helper()
	if err := copyReleases(); err != nil {
		t.Fatal(err)
	}
	now = lab.New(t, lab.Podman4)
	now.Sh(`git init -q -b main; git config user.name Dev; git config user.email dev@example.com
		echo first > tracked; echo ignored > .gitignore; git add .; git commit -qm first`)
	then = now.With(t)
	then.PrependPath(releaseBins + release)
	if found := then.Sh("command -v lazaret-launch"); found != releaseBins+release+"/lazaret-launch" {
		t.Fatalf("the release is not first on PATH: %s", found)
	}
	return then, now
}
