package services

import (
	"fmt"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

// committed writes a project's files, in which IMAGE stands for the lab's, has init describe it, and commits it.
func committed(t *testing.T, files map[string]string) *lab.User {
	u := lab.New(t, lab.Podman4)
	u.Config("[profiles.box]\nimage = '" + lab.BaseImage + "'\n")
	for name, content := range files {
		u.WriteFile(name, strings.ReplaceAll(content, "IMAGE", lab.BaseImage))
	}
	u.Must("git", "init", "-q")
	if files["lazaret.toml"] == "" {
		u.Launch("init").Expect(0)
	}
	u.Sh("git add . && git -c user.name=Dev -c user.email=dev@example.test commit -qm files")
	return u
}

func TestAComposeFileAsPeopleWriteIt(t *testing.T) {
	u := committed(t, map[string]string{
		"compose.yaml": `services:
  app: {build: ., depends_on: [db], environment: {MAIL_KEY: "${MAIL_KEY:?}"}}
  proxy: {image: IMAGE, depends_on: [app], command: "false"}
  prepare: {image: IMAGE, volumes: ["certs:/certs"], command: "sh -c 'echo shared >/certs/file'"}
  db:
    build: db
    env_file: [db.conf, .env]
    secrets: [password]
    working_dir: /not/there
    tmpfs: /scratch
    restart: on-failure
    volumes: ["certs:/certs", "./schema:/init.d:ro", "./data:/rows"]
    depends_on: {prepare: {condition: service_completed_successfully}}
volumes: {certs: {}}
secrets: {password: {file: password.txt}}`,
		"compose.override.yaml": `services: {db: {ports: ["5544:5432"]}}`,
		"Dockerfile":            "FROM IMAGE\n",
		"db/Dockerfile":         "FROM IMAGE\nCOPY run.sh /\nUSER nobody\nCMD [\"sh\", \"-e\", \"/run.sh\"]\n",
		// It ends once before it is ready, and once after.
		"db/run.sh": `echo run >>/scratch/runs; [ $(wc -l </scratch/runs) != 1 ]; echo row >>/rows/all
			echo $DB_USER $FROM_ENV $PWD $(cat /init.d/* /certs/file /run/secrets/password /scratch/runs /rows/all) >/tmp/index.html
			cd /tmp; python3 -m http.server 5432 & nc -l 5999; exit 1`,
		"db.conf": "DB_USER=dev\n", ".env.example": "FROM_ENV=example\n", "password.txt": "password\n", "schema/1.sql": "orders\n",
	})
	u.WriteFile(".env", "FROM_ENV=untracked\n")
	u.WriteFile("schema/2.sql", "untracked\n")
	u.Launch("trust", "--yes").Expect(0, "service app is not started", "service proxy is not started: it depends on app",
		".env.example stands in", `reveal = [".env"]`, "service db: built from db/Dockerfile", `CMD ["sh", "-e", "/run.sh"]`)
	const page = "curl -fsS --retry 60 --retry-all-errors --retry-delay 1 localhost:5544"
	const start = "dev example /not/there orders shared password "
	first := u.Inside("box", page+"; until nc -z db 5999; do sleep .1; done; until "+page+" | grep 'run run run'; do sleep .1; done").
		Expect(0, start+"run run row\n", start+"run run run row row\n")
	if strings.Contains(first.Stderr, "not started") || u.Exists("data") {
		t.Errorf("the launch repeats the prompt, or wrote into the project:\n%s", first)
	}
	u.Inside("box", page).Expect(0, start+"run run row row row\n")
	u.NothingLeft()
}

func TestAServiceCanBeSkipped(t *testing.T) {
	u := committed(t, map[string]string{"compose.yaml": `services: {db: {image: IMAGE, command: "false", env_file: .env}}`})
	u.WriteFile(".env", "A=1\n")
	u.Launch("trust", "--yes").Expect(0)
	u.Inside("box", "true").Expect(125, "service db ended", `reveal = [".env"]`, `skip = ["db"]`)
	trusted(u, lab.BaseImage, "[project]\ncompose = 'compose.yaml'\nskip = ['db']\n")
	u.Inside("box", "true").Expect(0)
}

func TestDataIsKeptWhereTheImageHasNoFolderYet(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	trusted(u, lab.BaseImage, serving("db", "8000", "mkdir -p /data; echo row >>/data/rows; cd /data"))
	u.Inside("box", "true").Expect(0)
	u.Inside("box", "curl -sS db:8000/rows").Expect(0, "row\nrow\n")
}

func TestADevContainerWithServices(t *testing.T) {
	u := committed(t, map[string]string{
		"lazaret.toml": "[project]\ndevcontainer = '.devcontainer/devcontainer.json'\nenv.DB_NAME = 'shop'\nskip = ['docker-in-docker']\n",
		".devcontainer/devcontainer.json": `{"dockerComposeFile": "compose.yaml", "service": "app", "workspaceFolder": "/app",
			"features": {"./tool": {"where": "$HOME/\\\"bin\\\""}, "ghcr.io/devcontainers/features/docker-in-docker:2": {}},
			"postCreateCommand": "sh /app/after.sh"}`,
		".devcontainer/compose.yaml": `services:
  app:
    build: .
    volumes: ["..:/app:cached"]
    environment: {WANTS: "${DB_NAME:-app}"}
    extra_hosts: ["named:192.0.2.7"]
    post_start:
      - command: sh -c 'getent hosts named >/tmp/named; echo $$API_KEY >>/tmp/named; getent hosts app >/tmp/own'
        environment: {API_KEY: hunter2}
    configs: [{source: inline, target: /etc/app/inline, mode: 0440}]
    dns_search: corp.test
  db: {image: IMAGE, command: "sh -c 'cd /tmp; echo ${DB_NAME:-app} >name; getent hosts app >own; exec python3 -m http.server 5432'"}
configs: {inline: {content: hunter3}}`,
		".devcontainer/Dockerfile": "FROM IMAGE\nWORKDIR /app\nRUN touch covered\n" +
			`LABEL devcontainer.metadata='{"onCreateCommand": "echo label >>order", "remoteEnv": {"LABELLED": "yes"}}'`,
		".devcontainer/tool/devcontainer-feature.json": `{"id": "tool", "onCreateCommand": "echo \"it's $((1 + 1)) ü\" >>order"}`,
		".devcontainer/tool/install.sh":                "#!/bin/sh\necho \"$WHERE\" >/option\n",
		"after.sh":                                     "echo file $(cat /etc/app/inline) >>order\n",
	})
	prompt := u.Launch("trust", "--yes").Expect(0, "sh /app/after.sh", ">>order", "API_KEY=<hidden>")
	shown := fmt.Sprint(prompt, u.Launch("check", "box").Expect(0), u.Launch("check", "box", "--json").Expect(0))
	if strings.Contains(shown, "hunter") {
		t.Errorf("a secret is printed:\n%s", shown)
	}
	u.Launch("box", "--branch", "--", "sh", "-c", "echo $WANTS $(curl -fsS db:5432/name) $LABELLED $(cat /app/order /option /tmp/named)"+
		" && grep app /tmp/own && curl -fsS db:5432/own | cmp - /tmp/own"+
		" && stat -c %a /etc/app/inline && tail -n1 /etc/resolv.conf && ls /.dockerenv").
		Expect(0, `shop shop yes label it's 2 ü file hunter3 /root/"bin" 192.0.2.7 named hunter2`, "440\nsearch corp.test\n")
}

func TestHooksOwnersHostsAndTwoServicesOnOnePort(t *testing.T) {
	const file = `services:
  db:
    image: IMAGE
    user: nobody
    working_dir: /pages
    command: sh -c "id -u >user; exec python3 -m http.server 5432"
    tmpfs: "/pages:size=1m,mode=750,uid=65534,gid=7"
    configs: [{source: key, target: /etc/db/key, uid: "65534", mode: 0400}]
    post_start:
      - command: [sh, -c, "echo $$(id -u) $$HOME $$(stat -c %u:%g:%a . /etc/db/key) $$(cat /etc/db/key) >index.html"]
      - command: [sh, -c, "until [ -s user ]; do sleep .1; done; head -c 2M /dev/zero >big || echo full $$(id -u) $$WORD >>index.html"]
        user: root
        environment: {WORD: given}
    pre_stop: [{command: [sh, -c, "echo $$(id -u) heard $$(curl -fsS twin:5432/heard)"]}, {command: "false"}]
    ports: ["6001:5432"]
  twin:
    image: IMAGE
    ports: ["6002:5432"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    command: sh -c "cd /tmp; python3 -m http.server 5432 & until curl -fsSo heard host.docker.internal:3000/greeting; do sleep .2; done; wait"
configs: {key: {content: secret}}`
	u := committed(t, map[string]string{"compose.yaml": file})
	u.Launch("trust", "--yes").Expect(0, "after its start: sh -c", "before its end: sh -c")
	u.Inside("box", `curl -fsS db:5432/ localhost:6001/user; cd /tmp; echo sandbox >greeting; python3 -m http.server 3000 2>log &
		until curl -fs localhost:6002/heard | grep .; do sleep .2; done`).
		Expect(0, "65534 /nonexistent 65534:7:750 65534:0:400 secret\nfull 0 given\n65534\nsandbox\n")
	u.Launch("logs", "box", "db").Expect(0, "65534 heard sandbox", "command 2 of pre_stop ended with status 1")

	u.WriteFile("compose.yaml", "services: {db: {image: "+lab.BaseImage+", command: sleep infinity, post_start: [{command: ls, user: nonesuch}]}}")
	u.Launch("trust", "--yes").Expect(0)
	u.Inside("box", "true").Expect(125, "command 1 of post_start ended", `no user or group "nonesuch"`)
}
