// Package config tests the configuration through the real launcher: scripts for what needs no sandbox, and
// launches for the rest.
package config

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"lazaret/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// TestScripts runs testdata/*.txtar with no Podman on PATH. "lazaret STATUS args..." runs the launcher and
// requires that exit status.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", lab.Bin)
			env.Setenv("HOME", env.WorkDir+"/home")
			env.Setenv("XDG_RUNTIME_DIR", env.WorkDir+"/run")
			env.Setenv("EXAMPLE", lab.Checkout()+"/example.toml")
			env.Cd = env.WorkDir + "/home/project"
			return errors.Join(os.MkdirAll(env.Cd, 0o755), os.Mkdir(env.WorkDir+"/run", 0o700))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"lazaret": func(ts *testscript.TestScript, _ bool, args []string) {
				status, err := 0, ts.Exec("lazaret-launch", args[1:]...)
				if exit, ok := errors.AsType[*exec.ExitError](err); ok {
					status, err = exit.ExitCode(), nil
				}
				if ts.Check(err); strconv.Itoa(status) != args[0] {
					ts.Fatalf("exit status %d, want %s", status, args[0])
				}
			},
		},
	})
}

func TestTrustOnATerminal(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Setenv("HOST_VALUE", "from-the-host")
	u.WriteFile("~/private/marker", "private-marker\n")
	const file = "# \u202e\n[profiles.shell]\nenv.TAKEN = \"\\u0065nv:HOST_VALUE\"\nenv.NOISE = \"\\u001b[2J\"\n" +
		"volumes = [{ host = '~/private', container = '/private', mode = 'ro' }]\n[escalation]\nauto_approve = ['uptime']\n"
	u.WriteFile("lazaret.toml", file)
	const launch = `clear; lazaret-launch shell -- sh -c 'echo "[$TAKEN]" $(cat /private/marker)'; echo "status=$?"`

	terminal := u.Terminal(launch)
	screen := terminal.WaitFor("Trust it?", `"env:HOST_VALUE"`, `"~/private" at "/private", read-only`, `"uptime"`, `\x1b[2J`,
		"mounts host paths", "reads your environment variables", "runs host commands without asking")
	if strings.Contains(screen, "from-the-host") {
		t.Errorf("the prompt shows a host variable's value:\n%s", screen)
	}
	terminal.Keys("Enter")
	terminal.WaitFor("is not trusted", "status=125")

	terminal.Enter(launch)
	terminal.WaitGone("status=125")
	terminal.WaitFor("Trust it?")
	terminal.Enter("i")
	terminal.WaitFor("[]", "status=0")
	u.Launch("check").Expect(125, "is not trusted")

	terminal.Enter(launch)
	terminal.WaitGone("status=0")
	terminal.WaitFor("Trust it?")
	terminal.Enter("y")
	terminal.WaitFor("[from-the-host] private-marker", "status=0")

	u.WriteFile("lazaret.toml", file+"timeout = '1s'\n")
	terminal.Enter("clear; lazaret-launch trust")
	if screen := terminal.WaitFor("differs from the version that you trusted", `escalation.timeout: "1s"`, "[y/N]"); strings.Contains(screen, "uptime") {
		t.Errorf("what was trusted before is shown again:\n%s", screen)
	}
	terminal.Keys("C-d")
	terminal.WaitFor("was not trusted")
}

func TestWhatASandboxWroteIsNotObeyed(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.WriteFile("~/private/marker", "private-marker\n")
	u.Config(`profiles.shell.volumes = [
		{ host = "{profile_dir}/outer", container = "/outer" }, { host = "{profile_dir}/outer/inner", container = "/inner" }]`)
	other := u.In(u.Dir + "/other")
	other.Mkdir("shared")
	other.Inside("shell", "rmdir shared; ln -s "+u.Path("~/private")+" shared").Expect(0)
	u.Inside("shell", `
		echo 'profiles.shell.egress = "none"' >lazaret.toml
		mv /outer/inner /outer/moved; ln -s `+u.Path("~/private")+` /outer/inner`).Expect(0)

	u.Inside("shell", "true").Expect(125, "lazaret.toml is not trusted", "lazaret-launch trust")
	u.Launch("--no-project-config", "shell", "--", "cat", "/inner/marker").Expect(125, "outer/inner is a symlink in a place that a sandbox can write")

	// The same goes for a link in another project, while the user's own link is followed.
	u.Sh("rm lazaret.toml; ln -s private ~/mine")
	u.Config(`profiles.shell.volumes = [{ host = "~/mine", container = "/shared", mode = "ro" }]`)
	u.Inside("shell", "cat /shared/marker").Expect(0, "private-marker")
	u.Config(`profiles.shell.volumes = [{ host = "` + other.Path("shared") + `", container = "/shared", mode = "ro" }]`)
	u.Inside("shell", "cat /shared/marker").Expect(125, "is a symlink in a place that a sandbox can write")
}

func TestNamedFileAndBinariesInTheWorkspace(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u = u.In(u.Dir + `/a b,c:d"e\f`)
	const settings = "profiles.shell.env = { WHERE = '{workspace_dir}', PORT = 3000, DEBUG = true }\n"
	u.WriteFile("conf/named.toml", settings)
	u.Sh("mkdir out; cp -r " + lab.Bin + " out/bin")
	launch := func(script string) lab.Result {
		return u.Run(u.Path("out/bin/lazaret-launch"), "--config", "conf/named.toml", "shell", "--", "sh", "-c", script)
	}
	result := launch(`
		printf '%s\n' "$WHERE $PORT $DEBUG"
		touch conf/other out/other && echo beside them is writable
		echo '# more' >>conf/named.toml && echo ESCAPED append
		mv conf/other conf/named.toml && echo ESCAPED replace
		mv conf conf2 && echo ESCAPED rename
		touch out/bin/lazaret-broker && echo ESCAPED binary
		mv out out2 && echo ESCAPED ancestor
		true`).Expect(0, u.Project+" 3000 true", "beside them is writable")
	if strings.Contains(result.Stdout, "ESCAPED") || u.ReadFile("conf/named.toml") != settings {
		t.Fatal(result)
	}

	// A sandbox launched without --config can write the file. The next launch with it says so, once.
	u.Inside("shell", "echo '# more' >>conf/named.toml").Expect(0)
	launch("true").Expect(0, "named.toml has changed since its last launch")
	if again := launch("true").Expect(0); strings.Contains(again.Stderr, "has changed") {
		t.Error(again)
	}
}

func TestGeneratedFilesAndOddProjectFiles(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.Config(`profiles.shell.files."a.json" = '{"generated": true}'`)
	u.Inside("shell", "cat /run/lazaret/files/a.json; ! touch /run/lazaret/files/a.json").Expect(0, `{"generated": true}`)
	for script, cause := range map[string]string{
		"mkfifo lazaret.toml":           "not a regular file",
		"ln -s /dev/zero lazaret.toml":  "not a regular file",
		"mkdir lazaret.toml":            "not a regular file",
		"truncate -s 100G lazaret.toml": "larger than",
	} {
		u.Sh("rm -rf lazaret.toml; " + script)
		u.Inside("shell", "true").Expect(125, cause, "--no-project-config")
		u.Launch("check", "--no-project-config").Expect(0)
	}
	u.In(u.Home).Inside("shell", "true").Expect(125, "the project is your home directory")
	u.In(u.Home).Launch("check", "shell").Expect(125, "the project is your home directory")
	u.In(u.Home).Launch("check").Expect(0, "no sandbox can start here", "are valid")
}
