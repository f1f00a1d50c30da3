package install

import (
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/internal/version"
	"lazaret/tests/lab"
)

func TestMakeInstall(t *testing.T) {
	u := login(t)
	prefix := u.Path("~/my tools")
	check(t, inClone(`umask 077; make install PREFIX="$1"; make install PREFIX="$1"`, prefix))
	if got := u.Must("ls", prefix+"/bin"); got != strings.Join(typed, "\n") {
		t.Errorf("on PATH:\n%s", got)
	}
	u.PrependPath(prefix + "/bin")
	u.Launch("--version").Expect(0, version.Version+" ("+u.Must("git", "-c", "safe.directory=*", "-C", origin, "rev-parse", "HEAD")[:12]+")")
	mainJob(t, u)

	t.Run("manual", func(t *testing.T) { manual(u.With(t)) })
	t.Run("completions", func(t *testing.T) { completions(u.With(t), prefix) })

	check(t, build(`mkdir "$1/share/lazaret"; touch "$1/share/lazaret/work" "$1/bin/other"`, prefix))
	check(t, inClone(`make uninstall PREFIX="$1"`, prefix))
	if left := u.In(prefix).Sh("find . ! -type d | sort"); left != "./bin/other\n./share/lazaret/work" {
		t.Errorf("after uninstall:\n%s", left)
	}
}

// manual relies on man's habit of looking beside each directory on PATH.
func manual(u *lab.User) {
	for _, name := range append(typed, "lazaret-escalate") {
		if r := u.Run("man", "--warnings", name).Expect(0, "SYNOPSIS", "SEE ALSO", version.Version); r.Stderr != "" {
			u.T.Error(r.Stderr)
		}
	}
	u.Run("man", "lazaret-launch").Expect(0, "--branch", "lazaret-launch merge", "--follow", "EXIT STATUS")
	u.Run("man", "lazaret-jail").Expect(0, "--max-memory=SIZE", "whitelist-v1")
}

func completions(u *lab.User, prefix string) {
	u.Setenv("XDG_DATA_DIRS", prefix+"/share")
	u.Setenv("FUNCTIONS", prefix+"/share/zsh/site-functions")
	u.WriteFile("~/bashrc", "PS1='in-$((1+1))> '; . /usr/share/bash-completion/bash_completion")
	u.WriteFile("~/.zshrc", "PS1='in-2> '; fpath=($FUNCTIONS $fpath); autoload compinit; compinit -u")
	started := map[string]string{
		"lazaret-launch att": "lazaret-launch attach", "lazaret-launch clau": "lazaret-launch claude",
		"lazaret-jail --max-m": "--max-memory", "lazaret-approve --v": "--version",
	}
	for _, shell := range []string{"bash --rcfile ~/bashrc", "zsh"} {
		terminal := u.Terminal(shell)
		terminal.WaitFor("in-2>")
		for start, want := range started {
			terminal.Type(start)
			terminal.Keys("Tab")
			terminal.WaitFor(want)
			terminal.Keys("C-u")
		}
		terminal.Close()
	}
	for start, want := range started {
		u.Run("fish", "-c", "complete -C '"+start+"'").Expect(0, want[strings.LastIndex(want, " ")+1:])
	}
}

func TestTarball(t *testing.T) {
	check(t, makeRelease())
	u := login(t)
	name := "lazaret-" + version.Version + "-linux-" + runtime.GOARCH
	u.Sh("cd " + release + "; sha256sum -c SHA256SUMS; tar -xf " + name + ".tar.gz -C ~")
	// Reached by symlinks, the binaries still find each other.
	u.Sh("mkdir ~/bin; for p in launch approve jail; do ln -s ~/" + name + "/bin/lazaret-$p ~/bin/; done")
	u.PrependPath(u.Path("~/bin"))
	mainJob(t, u)
}

// overlay lets the test change a directory of the machine, for the lab's eyes only.
func overlay(t *testing.T, dir string) {
	changes := "/run/install" + dir
	check(t, build(`mkdir -p "$1/upper" "$1/work"`, changes))
	check(t, unix.Mount("overlay", dir, "overlay", 0, "lowerdir="+dir+",upperdir="+changes+"/upper,workdir="+changes+"/work"))
	t.Cleanup(func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
}

func TestDebianPackage(t *testing.T) {
	check(t, makeRelease())
	for _, dir := range []string{"/usr/bin", "/usr/libexec", "/usr/share", "/var/lib/dpkg"} {
		overlay(t, dir)
	}
	u := login(t)
	const dpkg = "dpkg --log=/dev/null --no-triggers --path-include='*' "
	check(t, build(dpkg+`--install "$1"; test -z "$(dpkg --verify lazaret)"`,
		release+"/lazaret_"+version.Version+"_"+runtime.GOARCH+".deb"))
	mainJob(t, u)
	u.Run("man", "lazaret-approve").Expect(0, "SYNOPSIS")
	check(t, build(dpkg+"--purge lazaret"))
	if left := u.Sh("find /run/install/usr/*/upper -name '*lazaret*'"); left != "" {
		t.Errorf("after removal:\n%s", left)
	}
}
