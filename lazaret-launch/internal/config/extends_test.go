package config

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"lazaret/internal/plan"
	"lazaret/internal/plan/describe"
)

func TestAProfileFollowsTheOneThatItExtends(t *testing.T) {
	h := newHost(t)
	const first = `
		[profiles.aa]
		extends = "zz"
		allow_domains = ["a.example.com", "..."]
		limits.cpus = 2
		[profiles.zz]
		image = "localhost/z"
		allow_domains = ["z.example.com"]
		env = { A = "{profile_name}", B = "1" }
		limits.memory = "1G"`
	p := mustPlan(t, h, "aa", first, `profiles.zz.allow_domains = ["...", "y.example.com"]`, `profiles.aa.env.B = "2"`)
	equal(t, p.Egress.Domains, []string{"a.example.com", "z.example.com", "y.example.com"})
	equal(t, p.Env, []plan.Variable{{Name: "A", Value: "aa"}, {Name: "B", Value: "2"}})
	equal(t, p.Limits, plan.Limits{Memory: 1 << 30, CPUs: 2})
	equal(t, p.ProfileDir, h.Dirs.Data+"/aa")
	equal(t, mustPlan(t, h, "zz", first).Limits, plan.Limits{Memory: 1 << 30})
}

func TestAnHeirSharesAnAgentsImageUntilItChangesTheRecipe(t *testing.T) {
	h := newHost(t)
	const work = `profiles.work.extends = "claude"` + "\n"
	claude, same := mustPlan(t, h, "claude"), mustPlan(t, h, "work", work)
	equal(t, same.Image, claude.Image)
	equal(t, same.Files, claude.Files)
	equal(t, mustPlan(t, h, "work", work+`profiles.work.build.version = "1"`).Image, "localhost/lazaret-work:latest")
}

func TestDotsKeepWhatIsBeneath(t *testing.T) {
	h := newHost(t)
	p := mustPlan(t, h, "shell", `
		escalation.auto_approve = ["date"]
		[profiles.shell]
		command = ["echo", "..."]
		ports = ["80", "81"]
		volumes = [{ host = "~/data", container = "/a" }]`, `
		escalation.auto_approve = ["...", "uptime"]
		network.default_deny = ["203.0.113.0/24", "..."]
		[profiles.shell]
		command = ["nice", "...", "!"]
		ports = ["...", "80:8080"]
		allow_egress = ["...", "10.1.2.3:5432"]
		volumes = ["...", { host = "~/data", container = "/b" }]`)
	equal(t, p.Command, []string{"nice", "echo", "...", "!"}) // with nothing beneath, it was an argument
	equal(t, p.Escalation.Prefix, []string{"date", "uptime"})
	equal(t, len(p.Egress.DefaultDeny), len(Builtin(h.Dirs).defaultDeny)+1)
	equal(t, p.Ports, []plan.Port{{Host: 81, Inner: 81}, {Host: 80, Inner: 8080}})
	equal(t, p.Egress.AllowPorts, []netip.AddrPort{netip.MustParseAddrPort("10.1.2.3:5432")})
	equal(t, len(p.Volumes), 2)
}

func TestTheProjectAddsToEveryProfile(t *testing.T) {
	h := newHost(t)
	p := mustPlan(t, h, "shell", `
		[profiles.shell]
		path = ["~/bin"]
		hide = ["./a"]
		copy = ["~/.vimrc"]
		env.A = "profile"
		secrets.B = { from = "env:HOST_VALUE", domains = ["example.com"] }`, `
		[project]
		path = ["node_modules/.bin"]
		hide = ["b"]
		copy = ["./.env"]
		env = { A = "project", B = 2 }
		host_ports = [5432]
		sandbox_dirs = ["node_modules", "~/.chat"]
		setup = " npm ci "
		setup_inputs = ["a//lock"]
		services.db = { image = "postgres:17", ready = "pg_isready -q", command = "a | b", env.PASSWORD = "env:HOST_VALUE" }`)
	equal(t, p.Path, []string{"/workspace/node_modules/.bin", "/root/bin"})
	equal(t, p.Hide, []string{"/a", "b"})
	equal(t, p.Copy, []string{"~/.vimrc", ".env"})
	equal(t, p.Env, []plan.Variable{{Name: "A", Value: "project"}, {Name: "B", Value: "2"}})
	equal(t, len(p.Egress.Secrets), 0)
	equal(t, p.Egress.HostPorts, []plan.Port{{Host: 5432, Inner: 5432}})
	equal(t, p.SandboxDirs[len(p.SandboxDirs)-2:], []string{"/workspace/node_modules", "/root/.chat"})
	equal(t, p.Setup.Command+p.Setup.Inputs[0], "npm cia/lock")
	equal(t, p.Services[0].Ready, []string{"pg_isready", "-q"})
	equal(t, p.Services[0].Command, []string{"sh", "-c", "a | b", "sh"})
	if shown := describe.Plan(p, nil); strings.Contains(shown, "from-the-host") || !strings.Contains(shown, "127.0.0.1:5432") {
		t.Error(shown)
	}
}

func TestMistakesInTheNewerKeys(t *testing.T) {
	const shell, project = "[profiles.shell]\n", "[project]\n"
	h := newHost(t)
	for text, cause := range map[string]string{
		"[profiles.aa]\nextends = 'claud'":                       "did you mean claude?",
		"[profiles.aa]\nextends = 'aa'":                          "cannot extend itself",
		"profiles.aa.extends = 'bb'\nprofiles.bb.extends = 'aa'": "aa extends bb extends aa",
		shell + `hide = ["...", "a", "..."]`:                     "listed twice",
		shell + `hide = ["~/.ssh"]`:                              "not in the project",
		shell + `hide = ["#a"]`:                                  "a comment",
		shell + `copy = ["~/"]`:                                  "whole home",
		shell + `copy = ["/etc/passwd"]`:                         "use a volume",
		shell + `copy = ["~/../other"]`:                          `".."`,
		shell + `copy = [".git/config"]`:                         "belongs to git",
		shell + `path = ["/a:/b"]`:                               "colon",
		shell + `sandbox_dirs = ["."]`:                           "whole project",
		shell + `sandbox_dirs = [".git/x"]`:                      "sets up itself",
		shell + `task_args = ["-p"]`:                             "would be lost",
		shell + `scope = "projects"`:                             `did you mean "project"?`,
		shell + `limits.memory = 8`:                              "with its unit",
		shell + `limits.cpus = 0`:                                "number of CPUs",
		shell + `limits.processes = 1.5`:                         "whole number",
		shell + `setup = "x"`:                                    "belongs under [project]",
		project + "dockerfile = 'a'\nimage = 'b'":                "keep one of",
		project + `image = "oci-archive:/a"`:                     "not an OCI image",
		project + `dockerfile = "../Dockerfile"`:                 `".."`,
		project + `devcontainer = "/a"`:                          "not a path in the project",
		project + `setup = ["a"]`:                                "with &&",
		project + `services.db.command = "x"`:                    "needs an image",
		project + `services.localhost.image = "x"`:               "not a valid name",
		project + `image_provides = ["../go"]`:                   "not a program's name",
		project + "ports = [1]\nhost_ports = [1]":                "both published and in host_ports",
	} {
		t.Run(cause, func(t *testing.T) {
			_, err := planOf(h, "shell", text)
			refused(t, err, cause)
		})
	}
}

func TestWhatWidensASandboxIsMarked(t *testing.T) {
	h := newHost(t)
	before, err := layered(h, `profiles.shell = { hide = [".env"], scope = "project", limits.memory = "1G" }`)
	must(t, err)
	for text, effect := range map[string]string{
		`project.host_ports = [22]`:                       reachesHost,
		`project.copy = ["~/.ssh/id_rsa"]`:                copiesFiles,
		`project.hide = ["!.env"]`:                        showsFiles,
		`project.allow_domains = ["a.example.com"]`:       opensNetwork,
		`project.env.A = "env:B"`:                         readsHostEnv,
		`project.services.a = {image="a", env.A="env:B"}`: readsHostEnv,
		`project.path = ["bin"]`:                          picksPrograms,
		`project.dockerfile = "a"`:                        picksPrograms,
		`project.setup = "a"`:                             runsOwnCode,
		`project.compose = "a"`:                           runsCompose,
		`escalation.notify = "a"`:                         runsCommands,
		`profiles.shell.hide = []`:                        showsFiles,
		`profiles.shell.scope = "profile"`:                sharesLayers,
		`profiles.shell.limits.memory = "1T"`:             changesLimits,
		`profiles.shell.allow_egress = ["10.0.0.1:22"]`:   opensNetwork,
		`profiles.shell.extends = "claude"`:               readsHostEnv,
	} {
		after := before.Clone()
		must(t, after.Apply(File{Path: "f.toml", Data: []byte(text)}))
		if changes := Changes(before, after); !slices.ContainsFunc(changes, func(c Change) bool { return c.Effect == effect }) {
			t.Errorf("%s: %+v", text, changes)
		}
	}
}

func TestFlagsLieAboveEveryLayer(t *testing.T) {
	h := newHost(t)
	for _, text := range []string{"A=first", "A={profile_name}=env:B", "HOST_VALUE", "NOT_SET"} {
		must(t, h.Flags.AddVariable(text))
	}
	must(t, h.Flags.AddMount("~/data:/d", h.Dirs.Home))
	must(t, h.Flags.SetMemory("1.5g"))
	p := mustPlan(t, h, "shell", `[profiles.shell]
		env = { A = "1", NOT_SET = "kept" }
		secrets.HOST_VALUE = { from = "env:HOST_VALUE", domains = ["example.com"] }
		volumes = [{ host = "{profile_dir}/x", container = "/d" }]
		limits = { memory = "8G", cpus = 4 }`)
	equal(t, p.Env, []plan.Variable{
		{Name: "NOT_SET", Value: "kept"}, {Name: "A", Value: "{profile_name}=env:B"},
		{Name: "HOST_VALUE", Value: "from-the-host", From: "HOST_VALUE"},
	})
	equal(t, p.Volumes, []plan.Mount{{Source: h.Dirs.Home + "/data", Target: "/d", ReadOnly: true}})
	equal(t, p.Limits, plan.Limits{Memory: 3 << 29, CPUs: 4})
	equal(t, [2]int{len(p.Egress.Secrets), len(p.Warnings)}, [2]int{0, 2})

	refused(t, h.Flags.AddVariable("=x"), "not a variable's name")
	refused(t, h.Flags.AddMount("/a:/b:z", ""), "HOST:INSIDE")
	refused(t, h.Flags.AddMount("/a:/proc", ""), "sets up itself")
	refused(t, h.Flags.SetCPUs("nan"), "--cpus")
}

func TestRelabellingIsSaidToHaveNoEffect(t *testing.T) {
	h := newHost(t)
	const text = `profiles.shell.volumes = [{ host = "~/data", container = "/d", mode = "Z" }]`
	c, err := layered(h, text)
	must(t, err)
	for _, said := range []string{Changes(Builtin(h.Dirs), c)[0].Value, Advice(mustPlan(t, h, "shell", text))[0]} {
		if !strings.Contains(said, "Z has no effect") {
			t.Error(said)
		}
	}
}

func TestASecretThatTheProjectSetsIsNotCalledUnset(t *testing.T) {
	h := newHost(t)
	const secret = `profiles.shell.secrets.A = { from = "env:NOT_SET", domains = ["example.com"] }`
	for project, want := range map[string]int{"": 1, `project.env.A = "a"`: 0} {
		c, err := layered(h, secret, project)
		must(t, err)
		equal(t, len(c.UnsetSecrets(h, "shell")), want)
	}
}
