package compose

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
)

type result struct {
	Services []plan.Service
	Builds   map[string]*proto.Build
	Notes    string
	LeftOut  []string
}

// private marks a file that the user has, and has not committed.
const private = "\x00"

// readAll reads compose.yaml and any override.yaml among files.
func readAll(t *testing.T, choice Choice, files map[string]string) (got result, err error) {
	names := []string{"compose.yaml"}
	if files["override.yaml"] != "" {
		names = append(names, "override.yaml")
	}
	question := proto.Environment{Project: "Shop", Variables: []plan.Variable{{Name: "GIVEN", Value: "by the project"}}}
	p, err := Open(question, names, func(want proto.Want) (proto.File, error) {
		if !fs.ValidPath(want.Name) {
			t.Errorf("it asked for %q", want.Name)
		}
		text, exists := files[want.Name]
		return proto.File{Text: strings.TrimPrefix(text, private), Missing: !exists || text == private, Private: text == private}, nil
	})
	if err != nil {
		return got, err
	}
	services, err := p.Start(choice)
	got = result{Builds: map[string]*proto.Build{}, Notes: strings.Join(p.Notes(), "\n"), LeftOut: p.LeftOut}
	for _, s := range services {
		got.Services, got.Builds[s.Settings.Name] = append(got.Services, s.Settings), s.Build
	}
	return got, err
}

func read(t *testing.T, choice Choice, texts ...string) (result, error) {
	return readAll(t, choice, map[string]string{"compose.yaml": texts[0], "override.yaml": strings.Join(texts[1:], "")})
}

func names(got result) string {
	var all []string
	for _, service := range got.Services {
		all = append(all, service.Name)
	}
	return strings.Join(all, " ")
}

// outline writes a service's variables and mounts on one line.
func outline(s plan.Service) string {
	words := []string{s.Image}
	for _, v := range s.Env {
		words = append(words, v.Name+"="+v.Value)
	}
	for _, m := range s.Mounts {
		if m.Text != nil {
			m.Source = "'" + *m.Text + "'"
		}
		words = append(words, m.Volume+m.Source+">"+m.Target+map[bool]string{true: ":ro"}[m.ReadOnly])
	}
	return strings.Join(words, " ")
}

func TestWhatIsObeyed(t *testing.T) {
	got, err := read(t, Choice{Only: []string{"db"}}, `
version: "3.9"
x-base: &base
  restart: always
  environment: {A: "${GIVEN}", B: "$$literal", C: "${UNSET:-default}", N: 1}
services:
  template: {image: "postgres:17", profiles: [never], user: "70", stop_signal: SIGINT}
  db:
    <<: *base
    extends: template
    command: -c 'max_connections = 5'
    working_dir: /work
    hostname: primary
    networks: {back: {aliases: [sql]}}
    ports: ["127.0.0.1:5433:5432", "53:53/udp", 8008]
    expose: [9187]
    volumes: ["data:/var/lib/postgresql/data", "/anonymous", {type: tmpfs, target: /scratch}]
    tmpfs: "/run:size=1m"
    healthcheck: {test: pg_isready, start_period: 5m}
`, "services: {db: {environment: [N=2]}}")
	want := []plan.Service{{
		Name: "db", Image: "postgres:17", Command: []string{"-c", "max_connections = 5"},
		Env: []plan.Variable{
			{Name: "A", Value: "by the project"}, {Name: "B", Value: "$literal"}, {Name: "C", Value: "default"}, {Name: "N", Value: "2"},
		},
		Ready: []string{"/bin/sh", "-c", "pg_isready"}, StartPeriod: 5 * time.Minute,
		User: "70", Dir: "/work", StopSignal: "SIGINT", Aliases: []string{"primary", "sql"},
		Ports: []plan.Port{{Host: 5433, Inner: 5432}}, Exposed: []uint16{8008, 9187},
		Mounts:  []plan.ServiceMount{{Volume: "data", Target: "/var/lib/postgresql/data"}},
		Restart: plan.Restart{OnFailure: true, OnSuccess: true},
		Kept:    []string{"/anonymous"}, Fresh: []string{"/scratch", "/run"}, Sizes: []plan.Size{{Path: "/run", Bytes: 1 << 20}},
		Hostname: "primary",
	}}
	if err != nil || !reflect.DeepEqual(got.Services, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestNothingOfTheHostGetsIn(t *testing.T) {
	t.Setenv("HOST_TOKEN", "leaked")
	for key, note := range map[string]string{
		"env_file: /etc/passwd": "/etc/passwd is not in the project", "env_file: ../x.env": "../x.env is not in",
		"secrets: [token]": "secrets.token is left out", "secrets: [variable]": "secrets.variable is left out",
		"volumes: [bound:/b]": "not obeyed: volumes (/home)", "volumes: ['../other:/o']": "not obeyed: volumes (../other)",
		"volumes: [/var/run/docker.sock:/docker.sock]": "not obeyed: volumes", "volumes: ['~:/home']": "not obeyed: volumes",
		"privileged: true": "", "network_mode: host": "", "pid: host": "", "devices: [/dev/kvm]": "", "cap_add: [SYS_ADMIN]": "",
		"dns: 192.168.1.1": "", "use_api_socket: true": "", "security_opt: ['seccomp:unconfined']": "",
	} {
		got, err := read(t, Choice{}, `
include: [/etc/compose.yaml]
secrets: {token: {file: /etc/passwd}, variable: {environment: HOST_TOKEN}}
volumes: {bound: {driver_opts: {type: none, o: bind, device: /home}}}
services:
  db:
    image: redis
    environment: [HOST_TOKEN, "OTHER=${HOST_TOKEN}"]
    `+key)
		if err != nil {
			t.Fatalf("%s: %v", key, err)
		}
		if name, _, _ := strings.Cut(key, ":"); note == "" {
			note = "service db: not obeyed: " + name
		}
		for _, want := range []string{note, "not obeyed: include", "HOST_TOKEN: not set"} {
			if !strings.Contains(got.Notes, want) {
				t.Errorf("%s: the notes lack %q:\n%s", key, want, got.Notes)
			}
		}
		if outline(got.Services[0]) != "redis OTHER=" || len(got.Services[0].Kept) > 0 {
			t.Errorf("%s: %+v", key, got.Services)
		}
	}
}

func TestCommittedFilesMeanWhatTheyDoToDocker(t *testing.T) {
	others := map[string]string{
		".env": "TAG=17\nGIVEN=by .env\nPASSED='$literal'\n", "a.env": "# one\nexport A=\"${TAG} a\"\nB=a\nC=a\n", "b.env": "B=${A}b # two",
		"raw.env": "R=\"$TAG\"\n", "mine.env": private, "mine.env.example": "M=example", "alone.env": private,
		"base/common.yaml": "services: {one: {image: 'pg:${TAG}', volumes: [./init:/init], env_file: db.env}, two: {extends: one}}",
		"base/db.env":      "D=base", "part/.env": "TAG=7\nOWN=part",
		"part/compose.yaml": "services: {db: {image: 'redis:${TAG}-${OWN}', volumes: ['./conf:/conf:ro'], secrets: [s]}}\nsecrets: {s: {file: s.txt}}",
	}
	for _, c := range []struct{ file, override, want, note string }{
		{file: "services: {db: {image: 'pg:$TAG', environment: [PASSED, 'G=${GIVEN}', 'N=${COMPOSE_PROJECT_NAME}']}}",
			want: "pg:17 G=by the project N=shop PASSED=$literal"},
		{file: "services: {db: {image: x, env_file: [a.env, b.env, {path: none.env, required: false}], environment: {C: own}}}",
			want: "x A=17 a B=17 ab C=own"},
		{file: "services: {db: {image: x, env_file: [{path: raw.env, format: raw}]}}", want: `x R="$TAG"`},
		{file: "services: {db: {image: x, env_file: mine.env}}", want: "x M=example", note: `mine.env.example stands in; to use yours`},
		{file: "services: {db: {image: x, env_file: alone.env}}", want: "x", note: `reveal = ["alone.env"]`},
		{file: "services: {db: {extends: {file: base/common.yaml, service: two}, volumes: [./here:/here]}}",
			want: "pg:17 D=base base/init>/init here>/here"},
		{file: "include: [part/compose.yaml]", want: "redis:17-part part/conf>/conf:ro part/s.txt>/run/secrets/s:ro"},
		{file: "services: {db: {image: x, volumes: [aa:/a, bb:/b], environment: {A: a, B: b}}}",
			override: "services: {db: {volumes: [cc:/b], environment: {B: !reset null}}}", want: "x A=a aa>/a cc>/b"},
		{file: "services: {db: {image: x, volumes: [aa:/a], environment: [A=a]}}",
			override: "services: {db: {volumes: !override [cc:/c], environment: !reset []}}", want: "x cc>/c"},
		{file: "x-a: &a {image: x, environment: {A: a}}\nx-b: &b {image: y}\nservices: {db: {<<: [*a, *b]}}\n---\nservices: {db: {environment: {B: }}}",
			want: "x A=a"},
		{file: "services: {db: {image: x, volumes: ['${PWD}/i:/i', {type: bind, source: j, target: /j}, ../Shop/k:/k, '.:/all']}}",
			want: "x i>/i j>/j k>/k .>/all"},
		{file: "services: {db: {image: x, configs: [c, {source: f, target: /etc/f}], secrets: [{source: e, target: named}]}}\n" +
			"configs: {c: {content: 'v=${TAG}'}, f: {file: ./f.conf}}\nsecrets: {e: {environment: TAG}}",
			want: "x '17'>/run/secrets/named:ro 'v=17'>/c:ro f.conf>/etc/f:ro"},
		{file: "services: {db: {image: 'x:$UNSET-slim', scale: 20}}", want: "x:-slim",
			note: "16 of its replicas are started, since a sandbox has at most 16 services\nUNSET: not set"},
		{file: "services: {db: {image: x, stop_grace_period: 1m}}", want: "x", note: "stop_grace_period (beyond 20s)"},
		{file: "services: {db: {image: x, volumes_from: ['z:ro']}, z: {image: x, volumes: [vv:/v]}}", want: "x vv>/v:ro"},
		{file: "services: {db: {image: x, mem_limit: '${M:?}', deploy: {replicas: '${N:-1}'}, cap_add: [CHOWN, SETPCAP], ipc: private, privileged: '${P:-false}'}}", want: "x"},
	} {
		others["compose.yaml"], others["override.yaml"] = c.file, c.override
		got, err := readAll(t, Choice{}, others)
		if err != nil {
			t.Errorf("%s: %v", c.file, err)
		} else if outline(got.Services[0]) != c.want || !strings.Contains(got.Notes, c.note) || c.note == "" && got.Notes != "" {
			t.Errorf("%s:\ngot  %s\nwant %s\n%s", c.file, outline(got.Services[0]), c.want, got.Notes)
		}
	}
}

func TestTheExampleFillsOnlyWhatHasNoDefault(t *testing.T) {
	files := map[string]string{
		"compose.yaml": "services: {db: {image: x, environment: ['A=${A:?}', 'B=${B:-default}', C], env_file: [{path: .env, required: false}]}}",
		".env.example": "A=example\nB=example\nC=example\nD=example",
	}
	got, err := readAll(t, Choice{}, files)
	if err != nil || outline(got.Services[0]) != "x A=example B=default C=example" || strings.Contains(got.Notes, "reveal") {
		t.Errorf("%+v, %v", got, err)
	}
	files[".env"], files["compose.yaml"] = private, "services: {db: {image: 'x:${B:-1}'}}"
	if got, err = readAll(t, Choice{}, files); err != nil || !strings.Contains(got.Notes, `.env.example stands in; to use yours`) {
		t.Errorf("%+v, %v", got, err)
	}
	files["compose.yaml"] = "services: {db: {image: x}}"
	if got, err = readAll(t, Choice{}, files); err != nil || got.Notes != "" {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestWhichBuiltServicesStart(t *testing.T) {
	const db = ", db: {image: x}"
	for services, want := range map[string]string{
		"app: {build: ., environment: ['K=${K:?}'], ports: ['${P:?}:1']}, proxy: {image: x, depends_on: [app]}, cdn: {image: x, links: [proxy]}" + db: "db",
		"app: {build: .}, proxy: {image: x, depends_on: {app: {condition: service_started, required: false}}}":                                        "proxy",
		"app: {image: 'node:24', volumes: ['.:/app']}, mock: {image: node, volumes: ['./sub:/app']}, pg: {image: postgres, volumes: ['.:/all']}":      "mock pg",
		"app: {build: ., depends_on: [pg]}, pg: {build: sub}":                                                                                         "pg",
		"app: {build: ., depends_on: [pg]}, pg: {build: {dockerfile: sub/Dockerfile}}":                                                                "pg",
		"app: {build: ., depends_on: [pg]}, pg: {build: {context: sub, dockerfile_inline: FROM x}}":                                                   "pg",
		"app: {build: ., depends_on: {job: {condition: service_completed_successfully}}}, job: {build: ., depends_on: [db]}" + db:                     "db job",
		"front: {build: sub, depends_on: [api, pg]}, api: {build: api}, pg: {build: sub}":                                                             "pg",
		"front: {build: sub, depends_on: [back]}, back: {build: sub, depends_on: [db]}" + db:                                                          "db",
		"proxy: {image: x, depends_on: [back]}, back: {build: sub, volumes: ['./sub:/src']}" + db:                                                     "db",
		"proxy: {image: x, depends_on: [back]}, back: {build: sub, depends_on: [db]}" + db:                                                            "back db proxy",
		"proxy: {image: x, depends_on: [back]}, back: {build: nowhere}" + db:                                                                          "db",
		"proxy: {image: x, depends_on: [back]}, back: {build: 'https://example.com/a.git'}" + db:                                                      "db",
		"skipped: {image: '${T:?}', depends_on: [pg]}, pg: {build: sub}, after: {image: x, depends_on: [skipped]}" + db:                               "db",
	} {
		got, err := readAll(t, Choice{Skip: []string{"skipped"}},
			map[string]string{"compose.yaml": "services: {" + services + "}", "Dockerfile": "", "sub/Dockerfile": "", "api/Dockerfile": "FROM node:24"})
		if err != nil || names(got) != want {
			t.Errorf("%s: %q, %v\n%s", services, names(got), err, got.Notes)
		}
	}
}

func TestOnlyAServiceThatCannotBeBuiltIsAWarning(t *testing.T) {
	got, err := read(t, Choice{}, "services: {app: {build: .}, far: {build: ../far}, proxy: {image: x, depends_on: [app]}}")
	want := []string{"service app is not started: " + ownProgram, "service proxy is not started: it depends on app"}
	if err != nil || got.Notes != "service far is not started: "+builtOutside || !reflect.DeepEqual(got.LeftOut, want) {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestPortsNeedNoWarning(t *testing.T) {
	got, err := read(t, Choice{}, `services: {db: {image: redis, ports: ["5433:5432"]}}`)
	if err != nil || len(got.Notes) > 0 {
		t.Error(got.Notes, err)
	}
}

func TestWhichServicesStart(t *testing.T) {
	const file = `services:
  app: {build: ., depends_on: {db: {condition: service_started}, gone: {condition: service_started, required: false}}}
  db: {image: postgres}
  cache: {image: redis, depends_on: [seed]}
  seed: {image: redis, profiles: [tools]}
  debug: {image: busybox, profiles: [tools]}`
	for want, choice := range map[string]Choice{
		"cache db seed": {},
		"cache seed":    {Only: []string{"cache"}},
		"db debug":      {Own: "app", Only: []string{"debug"}},
	} {
		if got, err := read(t, choice, file); err != nil || names(got) != want {
			t.Errorf("%+v: %q, %v", choice, names(got), err)
		}
	}
}

func TestErrorsNameTheFileAndTheCause(t *testing.T) {
	bomb := "x-0: &a0 [x, x]\n"
	for level := 1; level < 40; level++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d]\n", level, level-1)
	}
	for text, want := range map[string]string{
		"services: {db: {imagee: x}}":                    "imagee",
		"services:\n\tdb: {}":                            "line 2",
		"services: {db: {image: '${TAG:?choose one}'}}":  "choose one",
		"services: {db: {image: x, depends_on: [gone]}}": "no service gone",
		"service: {db: {image: x}}":                      "not a key of a compose file",
		"services: {db: {image: x, image: y}}":           "already defined",
		"services: {db: {extends: db}}":                  "circle",
		"include: [compose.yaml]":                        "circle",
		"x-a: &a [*a]":                                   "levels",
		"services: {db: {image: x, secrets: [a]}}":       "no entry a",
		"services: {db: {image: x, tmpfs: '/a:uid=me'}}": "/a: uid and gid must be numbers",
		"services: {db: {image: x, tmpfs: '/a:size=a'}}": "tmpfs /a",
		"services: {db: {ports: [1]}}":                   "neither an image nor a build",
		"":                                               "empty",
		bomb:                                             "compose.yaml",
	} {
		if _, err := read(t, Choice{}, text); err == nil || !strings.Contains(err.Error(), want) || fail.HintOf(err) == "" {
			t.Errorf("%.60q: %v", text, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("services: {db: {image: redis, volumes: ['aa:/b', './c:/d'], ports: ['1:2'], extends: other}, other: {image: x}}")
	f.Add("services: {db: {image: '${A:-b}', healthcheck: {test: [CMD, x]}, depends_on: [db], tmpfs: /x}}")
	f.Fuzz(func(t *testing.T, text string) {
		got, _ := read(t, Choice{}, text)
		for _, service := range got.Services {
			for _, dir := range append(service.Kept, service.Fresh...) {
				if dir != filepath.Join("/", dir) {
					t.Errorf("a volume at %q", dir)
				}
			}
		}
	})
}

func TestOwnersSizesAndHooks(t *testing.T) {
	got, err := read(t, Choice{}, `
services:
  db:
    image: x
    tmpfs: ["/a:rw,noexec,size=64m,mode=0700,uid=999", "/b:size=50%"]
    volumes: [{type: tmpfs, target: /c, tmpfs: {size: 1k, mode: 0o750}}, "memory:/d"]
    configs: [{source: text, uid: "5", gid: "6", mode: 0440}, {source: file, mode: 0400}]
    extra_hosts: ["host.docker.internal:host-gateway", "six=::1"]
    pre_stop: [{command: flush}]
    dns_search: [a.test, b.test]
    dns_opt: ["ndots:2"]
    sysctls: {net.core.somaxconn: 1024, net.ipv4.ip_forward: 1}
    post_start: [{command: "chown -R 5 /d", user: root, working_dir: /d, environment: {A: "${GIVEN}"}, privileged: true}]
volumes: {memory: {driver_opts: {type: tmpfs, device: tmpfs, o: "size=1g,gid=7"}}}
configs: {text: {content: words}, file: {file: f}}`)
	if err != nil {
		t.Fatal(err)
	}
	s := got.Services[0]
	for _, pair := range [][2]any{
		{s.Sizes, []plan.Size{{Path: "/c", Bytes: 1024}, {Path: "/d", Bytes: 1 << 30}, {Path: "/a", Bytes: 64 << 20}}},
		{s.Owned, []plan.Owned{
			{Path: "/c", Mode: 0o750}, {Path: "/d", GID: 7, Mode: 0o1777}, {Path: "/a", UID: 999, Mode: 0o700},
			{Path: "/text", Text: new("words"), UID: 5, GID: 6, Mode: 0o440},
		}},
		{s.PostStart, []plan.ServiceHook{
			{Command: []string{"chown", "-R", "5", "/d"}, Env: []string{"A=by the project"}, User: "root", Dir: "/d"},
		}},
		{s.PreStop[0].Command, []string{"flush"}},
		{s.Hosts, plan.SandboxAddress + " host.docker.internal\n::1 six\n"},
		{s.Resolver, "search a.test b.test\noptions ndots:2\n"},
		{outline(s), "x f>/file:ro"},
		{got.Notes, "service db: not obeyed: post_start (privileged), sysctls (net.ipv4.ip_forward)"},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("got %+v\nwant %+v", pair[0], pair[1])
		}
	}
}
