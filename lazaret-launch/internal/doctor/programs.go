package doctor

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/version"
	"lazaret/lazaret-launch/internal/network"
	"lazaret/lazaret-launch/internal/podman/runsc"
)

type release [2]int

func (r release) String() string           { return fmt.Sprintf("%d.%d", r[0], r[1]) }
func (r release) before(than release) bool { return slices.Compare(r[:], than[:]) < 0 }

// parseRelease finds the first version number in text, and returns it also as written.
func parseRelease(text string) (r release, written string) {
	written = regexp.MustCompile(`\d+\.\d+(\.\d+)?`).FindString(text)
	_, _ = fmt.Sscanf(written, "%d.%d", &r[0], &r[1])
	return r, written
}

// install returns the command that installs a package on this distribution.
func install(debian string) string {
	other := cmp.Or(map[string]string{"uidmap": "shadow"}[debian], debian)
	system := read("/etc/os-release")
	like := func(id string) bool {
		return regexp.MustCompile(`(?m)^ID(_LIKE)?=.*\b` + id + `\b`).MatchString(system)
	}
	switch {
	case like("debian"):
		return "sudo apt-get install " + debian
	case like("fedora"):
		return "sudo dnf install " + strings.Replace(other, "shadow", "shadow-utils", 1)
	case like("arch"):
		return "sudo pacman -S " + other
	case like("suse"):
		return "sudo zypper install " + other
	}
	return "install the package " + other
}

func read(path string) string {
	text, _ := os.ReadFile(path)
	return strings.TrimSpace(string(text))
}

// program checks the first of candidates that exists. The first is also the package's name.
func (e *exam) program(candidates ...string) (path, printed string, finding Finding) {
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		if err != nil {
			continue
		}
		if printed, err = runsc.AskVersion(e.ctx, path); err != nil {
			return "", "", failed(strings.TrimSpace(err.Error()),
				cmp.Or(recognize(err.Error()), "repair or remove it, then: "+install(candidates[0])))
		}
		_, own, _ := strings.Cut(printed, candidates[0]) // fuse-overlayfs lets fusermount3 speak first
		_, written := parseRelease(own)
		return path, printed, pass(strings.TrimSpace(written + " " + path))
	}
	return "", "", failed(candidates[0]+" is not installed", install(candidates[0]))
}

func (e *exam) binaries() Finding {
	for _, name := range version.Programs {
		if err := e.checkBinary(name); err != nil {
			return failed(err.Error(), cmp.Or(fail.HintOf(err), "install Lazaret again"))
		}
	}
	return pass(version.Long() + " " + e.dirs.Bin)
}

func (e *exam) checkBinary(name string) error {
	path, err := e.dirs.Binary(name)
	if err != nil {
		return err
	}
	printed, err := runsc.AskVersion(e.ctx, path)
	if err != nil {
		return err
	}
	theirs, _, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(printed, name)), " ")
	return version.Match(name, theirs)
}

func (e *exam) podman() Finding {
	path, printed, finding := e.program("podman")
	if found, written := parseRelease(printed); path != "" && found.before(oldestPodman) {
		return failed(fmt.Sprintf("Podman is version %s, and Lazaret needs %v or later", written, oldestPodman),
			"upgrade it, as https://podman.io describes")
	}
	e.tools.Podman = path
	return finding
}

// installed is the check of a program whose version does not matter.
func installed(candidates ...string) func(*exam) Finding {
	return func(e *exam) Finding {
		_, _, finding := e.program(candidates...)
		return finding
	}
}

func (e *exam) git() Finding {
	_, _, finding := e.program("git")
	if finding.Verdict == Failure {
		return warn(finding.Detail+", so no sandbox can start in a repository", finding.Fix)
	}
	return finding
}

func (e *exam) link() Finding {
	slirp := network.FindLink(e.tools.Podman, "slirp4netns")
	pasta := network.FindLink(e.tools.Podman, "pasta")
	switch {
	case slirp != "":
		return pass(strings.TrimSpace(slirp + " " + pasta))
	case pasta != "":
		return warn("only "+pasta+", which a distribution's AppArmor or SELinux policy may keep from the sandbox",
			install("slirp4netns"))
	}
	return failed("neither slirp4netns nor pasta is installed", install("slirp4netns"))
}

func (e *exam) runsc() Finding {
	newest, err := runsc.Newest(e.ctx, e.dirs)
	switch {
	case err != nil:
		return failed(err.Error(), fail.HintOf(err))
	case newest.Release == 0:
		return warn(fmt.Sprintf("%s does not name its release; it must be %d or later", newest.Path, runsc.Oldest), "")
	}
	return pass(fmt.Sprint(newest.Release, " ", newest.Path))
}
