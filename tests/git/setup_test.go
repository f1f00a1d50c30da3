package git

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"lazaret/tests/lab"
)

// withSetup commits and trusts a project whose set-up depends on the file lock, and fills the directory deps.
func (d *dev) withSetup(command string) {
	d.T.Helper()
	d.WriteFile("lazaret.toml", fmt.Sprintf(
		"[project]\nsetup = %q\nsetup_inputs = [\"lock\"]\nsandbox_dirs = [\"deps\"]\ncopy = [\".env\"]\n", command))
	d.host(`git init -q .; echo 1 >lock; printf 'deps\n.env\n*.local\n' >.gitignore; echo K=1 >.env
		git add .; git commit -qm project; lazaret-launch trust --yes 2>/dev/null`)
}

const stamp = `{ cat lock; date +%N; } >deps/stamp`

func TestSetupRunsOnceAndNoTaskPoisonsAnother(t *testing.T) {
	t.Parallel()
	d := newDev(t, private)
	d.Setenv("MADE_UP", "made-up")
	d.Config("[profiles.shell.env]\nFROM_HOST = \"env:MADE_UP\"\nPLAIN = \"yes\"\n" +
		"[profiles.shell.secrets]\nAPI = { from = \"env:MADE_UP\", domains = [\"api.example.test\"] }\n")
	d.as("login", inPlace).inside("echo made-up >~/login")
	d.withSetup(`test "$FROM_HOST$API$PLAIN" = yes && test ! -e ~/login && ` + stamp + " && touch stray")
	d.host("echo dirty >lock; touch x.local")
	const use = `grep -q K=1 .env; test ! -e ~/login; test -e stray; cat deps/stamp; echo poison >deps/stamp`

	var together []*lab.Process
	for _, suffix := range []string{"a", "b", "c"} {
		together = append(together, d.Start("lazaret-launch", d.as(suffix, private).args("--", "sh", "-ec", use)...))
	}
	var said string
	stamps := map[string]bool{}
	for _, task := range together {
		result := task.Wait().Expect(0, "lacks your ignored files: x.local\n")
		stamps[result.Stdout] = true
		said += result.Stderr
	}
	if len(stamps) != 1 || strings.Count(said, "setting up") != 1 {
		t.Fatalf("stamps: %v\n%s", stamps, said)
	}
	d.host("test -z \"$(git for-each-ref | grep setup-)\"")

	// Inputs that are not the user's commit get a run of their own, which nobody else sees.
	d.as("a", private).inside(`is "$(cat deps/stamp)" poison; echo 2 >lock; git commit -qam bump`)
	d.as("a", private).inside(`is "$(head -1 deps/stamp)" 2; echo poison >deps/stamp`)
	d.host("echo 2 >lock; git commit -qam bump")
	later := d.as("d", inPlace).inside(`is "$(head -1 deps/stamp)" 2; cat deps/stamp`).Expect(0, "setting up the project")
	if stamps[later.Stdout] || d.Exists("deps") {
		t.Fatal(later)
	}
}

func TestAFailedSetupStopsTheLaunch(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.withSetup(`printf 'no \033[2Jluck\n' >&2; grep -q fixed lock && ` + stamp + " || exit 3")
	lacks(t, d.Launch(d.args("--", "echo", "launched!")...).Expect(125, `no \x1b[2Jluck`, "failed with status 3"), "launched!")
	d.host("echo fixed >lock")
	d.inside("grep -q fixed deps/stamp").Expect(0, "setting up "+d.name)
	lacks(t, d.inside("grep -q fixed deps/stamp"), "setting up")
}

func TestAnInterruptedSetupLeavesNothing(t *testing.T) {
	t.Parallel()
	d := newDevOn(t, lab.Podman5, private)
	d.withSetup("echo half >deps/stamp; echo begun; exec sleep infinity")
	launch := d.Start("lazaret-launch", d.args("--", "true")...)
	launch.WaitFor("| begun")
	launch.Signal(syscall.SIGINT)
	launch.Wait()
	lab.Eventually(t, "the set-up's end", func() bool {
		return d.host(`ls ~/.local/share/lazaret/.setup/* ~/.local/share/lazaret/.passing ~/.local/state/lazaret/live | grep -v 'lock$\|:$' || true`) == ""
	})
}

func TestCopiesAndCp(t *testing.T) {
	t.Parallel()
	d := newDev(t, private)
	d.Config(`[profiles.shell]
		copy = [".env", "planted", "missing", "conf", "~/.claude", "~/.codex/auth.json"]`)
	d.host(history + `echo K=1 >.env; echo made-up >~/private; ln -s ~/private planted; mkdir conf; ln -s ~/private conf/link
		mkdir -p ~/.claude/skills/x ~/.codex ~/dotfiles; echo mine >~/dotfiles/md; ln -s ../dotfiles/md ~/.claude/CLAUDE.md
		echo skill >~/.claude/skills/x/SKILL.md; echo made-up | tee ~/.claude/.credentials.json ~/.codex/auth.json >/dev/null`)
	d.Launch(d.args("-d", "--", "sleep", "infinity")...).Expect(0, "planted was not copied", "auth.json was not copied")
	d.exec(`is "$(cat .env ~/.claude/CLAUDE.md ~/.claude/skills/x/SKILL.md | xargs)" "K=1 mine skill"; clean
		fails grep -Rs made-up planted conf ~; echo theirs | tee .env ~/.claude/CLAUDE.md
		mkdir /tmp/out; cd /tmp/out; echo r >report; chmod 4755 report; git init -q .; ln -s /etc/passwd far; ln -s report near`)

	d.Launch("cp", "src", d.name+":/tmp/in").Expect(0)
	d.Launch("cp", "a.txt", d.name+":docs").Expect(0)
	d.exec(`is "$(cat /tmp/in/s.txt docs/a.txt | xargs)" "src one"`)
	d.Launch("cp", d.name+":/tmp/out", ".").Expect(0, "left out out/.git", "left out out/far")
	d.Launch("cp", d.name+":/tmp/out", ".").Expect(125, "is a directory already")
	d.Launch("cp", d.name+":/absent", ".").Expect(125, "/absent: no such file")
	d.Launch("cp", "planted", d.name+":").Expect(125, "a sandbox could have made")
	d.Launch("cp", d.name+":a.txt", "planted").Expect(125, "a sandbox could have made")
	d.Launch("cp", "a.txt", "b.txt").Expect(2, "NAME:PATH")
	d.stop()
	d.Launch("cp", d.name+":.env", "kept").Expect(0)
	d.Launch("cp", d.name+":/tmp/out", "x").Expect(125, "only its private checkout")
	d.host(`is "$(ls -A out | xargs) $(stat -c %a out/report)" "near report 755"; is "$(ls -A | grep lazaret-cp)" ""
		is "$(cat kept .env ~/dotfiles/md ~/private | xargs)" "theirs K=1 mine made-up"`)
}
