//go:build long

package install

import (
	"debug/elf"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestGoInstall(t *testing.T) {
	u := login(t)
	bin := u.Path("~/go-bin")
	check(t, inClone(`CGO_ENABLED=0 GOBIN="$1" go install -trimpath ./...; internal/packaging/runsc/build "$1"`, bin))
	if got := u.Must("ls", bin); got != strings.Join(programs, "\n")+"\nrunsc" {
		t.Errorf("installed:\n%s", got)
	}
	u.PrependPath(bin)
	mainJob(t, u)
}

func TestTheReleaseHoldsBothArchitectures(t *testing.T) {
	both := filepath.Join(t.TempDir(), "dist")
	check(t, inClone(`make dist; cp -R dist "$1"`, both))
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		dir := t.TempDir()
		check(t, build(`cd "$1"; tar -xf "$2"/*-"$3".tar.gz --strip-components=1; dpkg-deb -x "$2"/*_"$3".deb .
			diff -r bin usr/bin; diff -r libexec usr/libexec; test "$(dpkg-deb -f "$2"/*_"$3".deb Architecture)" = "$3"
			grep -q golang.org/x/sys share/doc/lazaret/THIRD-PARTY; grep -q gvisor.dev share/doc/lazaret/THIRD-PARTY`, dir, both, arch))
		for _, name := range append(programs, "runsc") {
			file, err := elf.Open(filepath.Join(dir, "libexec/lazaret", name))
			check(t, err)
			if file.Machine != machine || file.Section(".interp") != nil {
				t.Errorf("%s is not a static program for %s", name, arch)
			}
			_ = file.Close()
		}
	}
}

// This shares compiled packages with the first build; `make reproducible` shares nothing.
func TestAnotherBuildGivesTheSameBytes(t *testing.T) {
	check(t, makeRelease())
	check(t, inClone(`find . -type f ! -path './.git/*' -exec touch -d 2001-01-01 {} +; umask 077
		TZ=Pacific/Auckland LC_ALL=C.UTF-8 make dist ARCHES="$2"; cd "$1"; sha256sum -c "$clone/dist/SHA256SUMS"`,
		release, runtime.GOARCH))
}
