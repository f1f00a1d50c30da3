package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/config/project"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newHost makes a home with a project in it.
func newHost(t testing.TB) Host {
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	home := top + "/home"
	must(t, os.MkdirAll(home+"/project/.git", 0o755))
	must(t, os.MkdirAll(home+"/data", 0o755))
	env := map[string]string{"HOST_VALUE": "from-the-host", "HOST_EMPTY": ""}
	return Host{
		Dirs: dirs.Dirs{
			Home: home, Config: home + "/.config/lazaret", Data: home + "/.local/share/lazaret", State: home + "/.local/state/lazaret",
			Cache: home + "/.cache/lazaret", Run: top + "/run/lazaret", Bin: top + "/bin",
		},
		Project:   project.Project{Root: home + "/project", Repo: true},
		LookupEnv: func(name string) (string, bool) { value, set := env[name]; return value, set },
	}
}

func layered(h Host, layers ...string) (*Config, error) {
	c := Builtin(h.Dirs)
	for _, layer := range layers {
		if err := c.Apply(File{Path: h.Dirs.Home + "/f.toml", Data: []byte(layer)}); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func planOf(h Host, profile string, layers ...string) (plan.Plan, error) {
	c, err := layered(h, layers...)
	if err != nil {
		return plan.Plan{}, err
	}
	return c.Plan(h, profile)
}

func mustPlan(t *testing.T, h Host, profile string, layers ...string) plan.Plan {
	t.Helper()
	p, err := planOf(h, profile, layers...)
	must(t, err)
	return p
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func refused(t *testing.T, err error, texts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("accepted; want an error with %q", texts)
	}
	for _, text := range texts {
		if message := err.Error() + "\n" + fail.HintOf(err); !strings.Contains(message, text) {
			t.Errorf("no %q in: %s", text, message)
		}
	}
}

func TestTablesMergeAndTheRestReplaces(t *testing.T) {
	p := mustPlan(t, newHost(t), "work", `
		network.allow_domains = ["a.example.com"]
		escalation.timeout = "5s"
		[profiles.work]
		image = "localhost/one"
		ports = ["80", "81"]
		allow_domains = ["B.example.com", "a.example.com"]
		env = { KEPT = "1", CHANGED = "old" }
		secrets.KEY = { from = "env:NOT_SET", domains = ["api.example.com"] }`, `
		[profiles.work]
		ports = [8080]
		env.CHANGED = "new"
		secrets.KEY.from = "env:HOST_VALUE"`)
	equal(t, p.Image, "localhost/one")
	equal(t, p.Ports, []plan.Port{{Host: 8080, Inner: 8080}})
	equal(t, p.Env, []plan.Variable{{Name: "CHANGED", Value: "new"}, {Name: "KEPT", Value: "1"}})
	equal(t, p.Egress.Domains, []string{"a.example.com", "b.example.com"})
	equal(t, p.Egress.Secrets, []plan.Secret{{Name: "KEY", From: "HOST_VALUE", Value: "from-the-host", Domains: []string{"api.example.com"}}})
	equal(t, p.Escalation.Timeout.String(), "5s")
	equal(t, p.Escalation.Enabled, true)
}

func TestVariables(t *testing.T) {
	h := newHost(t)
	h.Project.Root = h.Dirs.Home + "/{profile_name}" // what a token expands to is not read again
	p := mustPlan(t, h, "shell", `
		[profiles.shell]
		command = ["sh", "-c", "echo ${HOME} {a,b} {} {profile_name}"]
		secrets.EMPTY_KEY = { from = "env:HOST_EMPTY", domains = ["example.com"] }
		[profiles.shell.env]
		PORT = 3000
		DEBUG = true
		SET = "env:HOST_VALUE"
		EMPTY = "env:HOST_EMPTY"
		UNSET = "env:NOT_SET"
		JSON = '{"dir": "{workspace_dir}", "x": {y}}'`)
	equal(t, p.Env, []plan.Variable{
		{Name: "DEBUG", Value: "true"}, {Name: "EMPTY", From: "HOST_EMPTY"},
		{Name: "JSON", Value: `{"dir": "` + h.Project.Root + `", "x": {y}}`},
		{Name: "PORT", Value: "3000"}, {Name: "SET", Value: "from-the-host", From: "HOST_VALUE"},
	})
	equal(t, p.Command[2], "echo ${HOME} {a,b} {} shell")
	equal(t, len(p.Egress.Secrets), 0)
}

func TestAVariableHasOneSource(t *testing.T) {
	const asSecret = `profiles.shell.secrets.KEY = { from = "env:HOST_VALUE", domains = ["example.com"] }` + "\n"
	const asEnv = `profiles.shell.env.KEY = "env:HOST_VALUE"` + "\n"
	h := newHost(t)
	p := mustPlan(t, h, "shell", asEnv, asSecret)
	equal(t, [2]int{len(p.Env), len(p.Egress.Secrets)}, [2]int{0, 1})
	p = mustPlan(t, h, "shell", asSecret, asEnv)
	equal(t, [2]int{len(p.Env), len(p.Egress.Secrets)}, [2]int{1, 0})
	_, err := layered(h, asEnv+asSecret)
	refused(t, err, "f.toml:2:", "also set under env")
}

func TestAnImageOfTheUsersOwnIsNotBuilt(t *testing.T) {
	h := newHost(t)
	equal(t, mustPlan(t, h, "claude", `profiles.claude.image = "localhost/mine"`).Build, nil)
	equal(t, mustPlan(t, h, "claude", `profiles.claude.build.version = "1.2.3"`).Build,
		&plan.Build{Base: defaultBase, Package: "@anthropic-ai/claude-code", Version: "1.2.3"})
}

func TestSpellingsOfOneFile(t *testing.T) {
	const clean = "[profiles.shell]\nenv = { A = \"\"\"x\ny\"\"\" }\nvolumes = [{ host = \"~/data\", container = \"/data\", mode = \"ro,z\" }]\n"
	h := newHost(t)
	want := mustPlan(t, h, "shell", clean)
	equal(t, want.Volumes, []plan.Mount{{Source: h.Dirs.Home + "/data", Target: "/data", ReadOnly: true, Relabel: "z"}})
	for name, text := range map[string]string{
		"byte order mark": "\ufeff" + clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"no last newline": strings.TrimSpace(clean),
		"array of tables": "profiles.shell.env.A = \"x\\ny\"\n[[profiles.shell.volumes]]\nhost = '~/data/'\ncontainer = '/data/'\nmode = 'z, ro'",
		"relative path":   strings.Replace(clean, "~/data", "./data", 1),
	} {
		t.Run(name, func(t *testing.T) { equal(t, mustPlan(t, h, "shell", text), want) })
	}
}

func TestMistakesGiveFileLineAndCause(t *testing.T) {
	const shell, volume = "[profiles.shell]\n", "[[profiles.shell.volumes]]\n"
	h := newHost(t)
	// The mistake is on the line that ends with "#!", or else on the last.
	for text, cause := range map[string]string{
		"[escalation]\nauto_approve = []\nAuto_Approve = []": "lower case; did you mean auto_approve?",
		"[Profiles.shell]":          "did you mean profiles?",
		shell + `env = "x"`:         "profiles.shell.env: must be a table, not a string",
		shell + `alow_egress = []`:  "did you mean allow_egress?",
		shell + `auto_approve = []`: "belongs under [escalation]",
		shell + `zzzzzzzzzzzz = 1`:  "the nearest valid one is",
		"profiles = 3":              "must be a table, not a number",
		"[[network]]":               "must be a table, not an array",
		shell + "allow_egress = [\n'10.0.0.1',\n'10.0.0.0/33' #!\n]": "allow_egress[1]",
		shell + `allow_egress = ["10.1.2.3/8"]`:                      "10.0.0.0/8",
		shell + `allow_egress = "10.0.0.0/8"`:                        "must be an array",
		shell + `allow_domains = ["https://example.com"]`:            "allow_domains[0]",
		shell + `egress = "Ask"`:                                     `did you mean "ask"?`,
		shell + `workspace = true`:                                   "must be a string, not a boolean",
		shell + `command = "bash -l"`:                                "no shell splits it",
		shell + `command = [""]`:                                     "empty",
		shell + `ports = ["0"]`:                                      "not a port",
		shell + `ports = ["80", "80:81"]`:                            "listed twice",
		shell + `image = "--privileged"`:                             "not an image's name",
		shell + `image = "oci:/home/x"`:                              "not an image's name",
		shell + `image = ""`:                                         "not an image's name",
		shell + `env.V = 3.10`:                                       "put it in quotes",
		shell + `env."A=B" = "x"`:                                    "not a variable's name",
		shell + `env.V = "a\u0000b"`:                                 "NUL",
		shell + `env.V = "env:"`:                                     "not a variable's name",
		shell + `env.V = "{profile_nme}"`:                            "did you mean {profile_name}?",
		shell + `secrets.K = { from = "env:K" }`:                     "at least one domain",
		shell + `files."../x" = ""`:                                  "not a plain file name",
		shell + `files.a.json = ""`:                                  "in quotes",
		shell + `persistent_dirs = ["usr"]`:                          "not an absolute path",
		shell + `persistent_dirs = ["/usr/../proc"]`:                 `contains ".."`,
		shell + `persistent_dirs = ["/"]`:                            "over /",
		shell + `persistent_dirs = ["/workspace/x"]`:                 "kept anyway",
		shell + `volumes = ["/a:/b"]`:                                "must be a table",
		shell + `volumes = [{ host = "/a" }]`:                        "both host and container",
		volume + "container = '/a'\nhost = '{profle_dir}/a'":         "did you mean {profile_dir}?",
		volume + "container = '/a'\nhost = '{profile_dir}/../a'":     `contains ".."`,
		volume + "container = '/a'\nhost = '~root/a'":                "only ~ and ~/",
		volume + "container = '/a'\nhost = '$HOME/a'":                "not expanded",
		volume + "host = '/a'\ncontainer = '/run/lazaret/certs'":     "sets up itself",
		volume + "host = '/a'\ncontainer = '//workspace/./.git'":     "sets up itself",
		volume + "host = '/a'\ncontainer = '/a'\nmode = 'ro,rw'":     "not a valid mode",
		volume + "host = '/a'\ncontainer = '/a'\nmode = 'RO' #!\n" + volume + "host = '/b'\ncontainer = '/b'\nmode = 'ro'": "volumes[0].mode",
		"[profiles.claud] #!\negress = 'none'":         "did you mean [profiles.claude]?",
		"[profiles.'../x']":                            "not a valid profile name",
		"[profiles.x]":                                 "not a valid profile name",
		"[profiles.Work]":                              "not a valid profile name",
		"[profiles.codex.build]\nversion = '1; id'":    "not a version",
		"[profiles.codex.build]\npackage = '--x'":      "not an npm package",
		"[storage]\ndata_root = 'data'":                "not an absolute path",
		"[storage]\ndata_root = '{workspace_dir}/x'":   "where a sandbox can write",
		"[escalation]\nenabled = 'false'":              "true or false",
		"[escalation]\ntimeout = 600":                  "with its unit",
		"[escalation]\ntimeout = '0s'":                 "above zero",
		"[escalation]\nauto_approve = ['git status']":  "git",
		"[escalation]\nauto_approve_exact = ['']":      "auto_approve_exact[0]",
		"[escalation]\nenabled = true\nenabled = true": "already been defined",
		"[escalation]\ntimeout = \"5s #!\n\n":          "newline",
		"# old Mac\r[storage]\r":                       "carriage return",
		strings.Repeat("key = 1\r", 99):                "carriage return",
		"[storage]\ndata_root\u00a0= '/x'":             "no-break",
		"[storage]\ndata_root = \u201c/x\u201d":        "curly quotes",
		"```toml #!\n[storage]\n```":                   "backticks",
		"\xff\xfe[\x00":                                "UTF-8",
	} {
		t.Run(cause, func(t *testing.T) {
			before, _, _ := strings.Cut(text, "#!")
			_, err := layered(h, text)
			refused(t, err, fmt.Sprintf("%s/f.toml:%d: ", h.Dirs.Home, 1+strings.Count(before, "\n")), cause)
			if strings.Contains(err.Error(), "mistakes:") {
				t.Errorf("one mistake was reported as several: %v", err)
			}
		})
	}
}

func TestSeveralMistakesComeInFileOrder(t *testing.T) {
	_, err := layered(newHost(t), "[storage]\nroot = 1\n[escalation]\nenabled = 1\n")
	refused(t, err, "2 mistakes")
	if !regexp.MustCompile(`(?s)f.toml:2: .*f.toml:4: `).MatchString(err.Error()) {
		t.Error(err)
	}
}

func TestAPastedKeyIsNotEchoed(t *testing.T) {
	_, err := layered(newHost(t), `profiles.shell.secrets.K = { from = "sk-pasted", domains = ["example.com"] }`)
	refused(t, err, "env:NAME")
	if strings.Contains(err.Error(), "sk-pasted") {
		t.Error(err)
	}
}

func TestCostlyFilesAreRefusedCheaply(t *testing.T) {
	const n = 4000
	deep := "a=" + strings.Repeat("{a=", n) + "1" + strings.Repeat("}", n)
	for name, text := range map[string]string{
		"inline tables":         deep,
		"arrays":                "a=" + strings.Repeat("[", 4*n),
		"dotted key":            strings.Repeat("a.", 2*n) + "a=1",
		"quoted header":         "[" + strings.Repeat(`"a" . `, n) + "a]",
		"closers in strings":    "a=" + strings.Repeat(`{b="}}",c='}',a=`, n),
		"closers in comments":   "a=" + strings.Repeat("[ # ]]\n", n),
		"after extra quotes":    `b=""""x"""""` + "\nc='''x''''\nd='\\'\n" + deep,
		"long key, many below":  "[" + strings.Repeat("k", 20*n) + "]\n" + strings.Repeat("a=1\n", n),
		"long path, many below": "[" + strings.Repeat("k", 120) + "]\n" + strings.Repeat(strings.Repeat("k", 120)+"={", 6) + "a=[" + strings.Repeat("1,", 10*n),
		"after a UTF-16 marker": "\xff\xfe" + deep,
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := parse("f.toml", []byte(text))
			runtime.ReadMemStats(&after)
			if refused(t, err, "f.toml:"); !regexp.MustCompile("nested|longer than|UTF-8").MatchString(err.Error()) {
				t.Errorf("the parser saw it: %v", err)
			}
			if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 {
				t.Errorf("refusing it allocated %d bytes", used)
			}
		})
	}
}

func example(t testing.TB) []byte {
	data, err := os.ReadFile("../../../example.toml")
	must(t, err)
	return data
}

func TestExampleSpellsOutTheBuiltInLayer(t *testing.T) {
	full := Builtin(newHost(t).Dirs)
	// The two places depend on the environment, so the example only mentions them.
	alone := &Config{dataRoot: full.dataRoot, socketDir: full.socketDir}
	alone.tasks.Parallel = full.tasks.Parallel // which depends on the machine
	must(t, alone.Apply(File{Path: "example.toml", Data: example(t)}))
	equal(t, alone.Profiles(), []string{"claude", "codex", "copilot", "gemini", "opencode", "shell"})
	for _, name := range alone.Profiles() {
		settings, err := builtin.ReadFile("builtin/" + name + "/profile.toml")
		must(t, err)
		if name != "shell" && !bytes.Contains(example(t), settings) {
			t.Errorf("example.toml does not hold the text of builtin/%s/profile.toml", name)
		}
		if len(alone.profiles[name].files) > 0 {
			t.Errorf("example.toml embeds files for %s", name)
		}
		alone.profiles[name].files = full.profiles[name].files
	}
	equal(t, Changes(full, alone), nil)
}

func TestBuiltInFilesAreValidAndUsed(t *testing.T) {
	h := newHost(t)
	for _, name := range Builtin(h.Dirs).Profiles() {
		p := mustPlan(t, h, name)
		for _, file := range p.Files {
			switch filepath.Ext(file.Name) {
			case ".json":
				must(t, json.Unmarshal([]byte(file.Content), new(any)))
			case ".toml":
				must(t, toml.Unmarshal([]byte(file.Content), new(any)))
			}
			if !strings.Contains(fmt.Sprint(p.Command, p.Env, p.Files), plan.RunDir+"/"+file.Name) {
				t.Errorf("%s: nothing uses %s", name, file.Name)
			}
		}
	}
}

func TestAgentsKeepKeysOutsideAndAsk(t *testing.T) {
	h := newHost(t)
	h.LookupEnv = func(string) (string, bool) { return "real-key", true }
	for _, name := range []string{"claude", "codex", "copilot", "gemini", "opencode"} {
		p := mustPlan(t, h, name)
		if p.Egress.Mode != "ask" || len(p.Egress.Secrets) == 0 || !slices.Contains(p.Persistent, plan.Home) || len(Advice(p)) > 0 {
			t.Errorf("%s: %+v", name, p)
		}
		if inside := fmt.Sprint(p.Env, p.Files, p.Command); strings.Contains(inside, "real-key") || !strings.Contains(inside, plan.ClientPath) {
			t.Errorf("%s is given a key, or no MCP server: %s", name, inside)
		}
	}
}

func TestStarterChangesNothingUntilUncommented(t *testing.T) {
	h := newHost(t)
	c, err := layered(h, Starter)
	must(t, err)
	equal(t, Changes(Builtin(h.Dirs), c), nil)
	p := mustPlan(t, h, "dev", regexp.MustCompile(`(?m)^#(\S)`).ReplaceAllString(Starter, "$1"))
	equal(t, p.Egress.Mode, "ask")
}

// A setting that the trust prompt left out could be slipped past the user. The valid keys are taken from the
// schema's own error messages, so a new key fails here until it has a row.
func TestEveryKeyShowsAmongTheChanges(t *testing.T) {
	h := newHost(t)
	for table, values := range map[string]map[string]string{
		"storage":    {"data_root": `"/x"`},
		"network":    {"default_allow": `["10.0.0.1"]`, "default_deny": `[]`, "allow_domains": `["example.com"]`},
		"escalation": {"enabled": "false", "socket_dir": `"/x"`, "auto_approve": `["date"]`, "auto_approve_exact": `["date"]`, "timeout": `"1s"`, "notify": `["x"]`},
		"tasks":      {"parallel": "1", "timeout": `"1s"`, "idle": `"1s"`, "retries": "0"},
		"project": {
			"image": `"x"`, "dockerfile": `"x"`, "devcontainer": `"x"`, "setup": `"x"`, "setup_inputs": `["x"]`,
			"image_provides": `["x"]`, "skip": `["x"]`, "test": `"x"`, "docker": "true",
			"services": `{ db.image = "x" }`, "compose": `"x"`, "env": `{ A = "1" }`, "path": `["/x"]`, "ports": `[1]`,
			"host_ports": `[1]`, "allow_domains": `["example.com"]`, "hide": `["x"]`, "reveal": `["x"]`, "copy": `["x"]`, "sandbox_dirs": `["x"]`,
		},
		"profiles.claude.limits": {"memory": `"1G"`, "cpus": "1", "processes": "100", "disk_reserve": "0"},
		"profiles.claude": {
			"image": `"localhost/x"`, "build": `{ version = "1" }`, "command": `["x"]`, "workspace": `"branch"`, "persistent_dirs": `["/x"]`,
			"egress": `"default"`, "allow_egress": `["10.0.0.1"]`, "allow_domains": `[]`, "ports": `[1]`, "env": `{ A = "env:B" }`,
			"login": `"codex"`, "secrets": `{ ANTHROPIC_API_KEY.domains = ["example.com"] }`, "files": `{ prepare = "" }`, "volumes": `[{ host = "/", container = "/x" }]`,
			"hostname": `"x"`, "sandbox_files": `["/x"]`, "docker": "true",
			"extends": `"shell"`, "task_args": `["x{task}"]`, "follow_up_args": `["x{task}"]`, "scope": `"project"`,
			"limits": `{ cpus = 1 }`, "path": `["/x"]`, "host_ports": `[1]`, "hide": `["x"]`, "reveal": `["x"]`, "copy": `["x"]`, "sandbox_dirs": `["x"]`,
		},
		"profiles.claude.build": {"base": `"x"`, "package": `"x"`, "version": `"1"`},
	} {
		_, err := layered(h, table+".unknown = 1")
		for key := range strings.SplitSeq(strings.TrimPrefix(fail.HintOf(err), "the keys here are "), ", ") {
			c, err := layered(h, table+"."+key+" = "+values[key])
			must(t, err)
			if !slices.ContainsFunc(Changes(Builtin(h.Dirs), c), func(c Change) bool { return strings.HasPrefix(c.Key, table+"."+key) }) {
				t.Errorf("%s.%s is not shown", table, key)
			}
		}
	}
}

func TestApplyingToACloneLeavesTheOriginal(t *testing.T) {
	h := newHost(t)
	original := Builtin(h.Dirs)
	must(t, original.Clone().Apply(File{Path: "f.toml", Data: []byte(`[profiles.claude]
		build.version = "1"
		env.ANTHROPIC_API_KEY = "env:X"
		files.prepare = ""
		allow_domains = ["example.com"]
		secrets.CLAUDE_CODE_OAUTH_TOKEN.domains = ["example.com"]`)}))
	equal(t, Changes(Builtin(h.Dirs), original), nil)
}

// BenchmarkLoadAndPlan is the configuration's share of a launch with no files.
func BenchmarkLoadAndPlan(b *testing.B) {
	h := newHost(b)
	for b.Loop() {
		_, err := planOf(h, "claude")
		must(b, err)
	}
}
