package bench

import (
	"os"
	"testing"
	"time"

	"lazaret/tests/lab"
)

const lastRelease = "2b94f07"

// copyRelease puts the last release's binaries where the user can run them.
func copyRelease(b *testing.B, u *lab.User) string {
	dir := u.Dir + "/released"
	if err := os.CopyFS(dir, os.DirFS(lab.ReleaseDir(lastRelease)+"/bin")); err != nil {
		b.Fatal(err)
	}
	return dir
}

// BenchmarkReview times diff and merge of one changed file among 20,000, beside the last release, in both modes.
func BenchmarkReview(b *testing.B) {
	var contenders []contender
	for _, version := range []string{"now", "released"} {
		launcher := "lazaret-launch"
		u := lab.New(b, lab.Podman4)
		if version == "released" {
			launcher = copyRelease(b, u) + "/lazaret-launch"
		}
		for i, mode := range []string{"in-place", "branch"} {
			project := repository(u, 20000, i)
			project.Sh("git tag start; " + launcher + " shell --name " + mode + []string{"", " --branch"}[i] +
				" -- sh -c 'echo more >>top0/dir0/file0.txt; git commit -qam work' 2>/dev/null")
			merge := command(project, "", launcher, "merge", mode)
			contenders = append(contenders, command(project, "diff-"+mode+"-"+version, launcher, "diff", mode),
				contender{"merge-" + mode + "-" + version, func() time.Duration {
					defer project.Sh("git reset -q " + []string{"--mixed", "--hard"}[i] + " start")
					return merge.run()
				}})
		}
	}
	once(b, func() {
		m := compare(b, 5, contenders...)
		for _, name := range []string{"diff-in-place", "merge-in-place", "diff-branch", "merge-branch"} {
			m.ratio(b, name+"-now", name+"-released")
		}
	})
}

// BenchmarkInPlace measures what the save, the set-up and the exit scan together add to a launch on one file.
// A first launch has no earlier save to go by.
func BenchmarkInPlace(b *testing.B) {
	var contenders []contender
	for _, size := range []struct {
		name  string
		files int
	}{{"1", 1}, {"20k", 20_000}, {"200k", 200_000}} {
		project := repository(lab.New(b, lab.Podman4), size.files, 0)
		launch := command(project, "again-"+size.name, "lazaret-launch", "shell", "--", "true")
		contenders = append(contenders, contender{"first-" + size.name, func() time.Duration {
			project.Sh("rm -rf ~/.local/share/lazaret/.work ~/.local/share/lazaret/.undo; sync")
			return launch.run()
		}}, launch)
	}
	once(b, func() {
		m := compare(b, 7, contenders...)
		for _, kind := range []string{"first-", "again-"} {
			m.difference(b, kind+"20k-added", kind+"20k", kind+"1")
			m.difference(b, kind+"200k-added", kind+"200k", kind+"1")
			m.ratio(b, kind+"200k-added", kind+"20k-added")
		}
	})
}
