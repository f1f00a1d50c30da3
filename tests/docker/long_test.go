//go:build long

package docker

import (
	"net/http"
	"os"
	"testing"

	"lazaret/tests/lab"
)

const node = lab.Cache + "/agents/node"

const query = `
const { PostgreSqlContainer } = require("@testcontainers/postgresql");
const { Client } = require("pg");
(async () => {
	const database = await new PostgreSqlContainer("postgres:17").withUsername("postgres")
		// Its own check gets one second, which a busy machine exceeds.
		.withHealthCheck({ test: ["CMD", "pg_isready", "--host", "localhost"], interval: 1000, timeout: 30000, retries: 1000 })
		.start();
	const client = new Client({ connectionString: database.getConnectionUri() });
	await client.connect();
	console.log((await client.query("select 6 * 7 || ' from ' || version() as answer")).rows[0].answer);
	await client.end();
	await database.stop();
})();
`

// addPostgres publishes the lab's Postgres, set to answer other hosts as the official image is.
func addPostgres(u *lab.User, hub *lab.Hub) {
	u.MakeDatabaseImage()
	u.Sh(`podman create --name postgres ` + lab.DatabaseImage + `; podman export --output ~/postgres.tar postgres
		podman rm --volumes postgres
		cd; printf 'local all all trust\nhost all all all trust\n' >hba; chmod 644 hba; tar -rf postgres.tar hba`)
	layer, err := os.ReadFile(u.Path("~/postgres.tar"))
	if err != nil {
		u.T.Fatal(err)
	}
	const data = "/var/lib/postgresql/data"
	hub.Add(u.T, "postgres", layer, map[string]any{
		"Env":        []string{"PATH=/usr/bin:/usr/sbin:" + lab.Cache + "/databases/bin", "PGDATA=" + data},
		"Entrypoint": []string{"/entrypoint"},
		"Cmd":        []string{"postgres", "-c", "listen_addresses=*", "-c", "hba_file=/hba"},
		"Volumes":    map[string]any{data: struct{}{}},
	})
}

func TestTestcontainersJudgesATaskWithTheSetUpsImages(t *testing.T) {
	hub := lab.ServeHub(t, lab.Internet)
	u := lab.New(t, lab.Podman4)
	addPostgres(u, hub)
	u.AddDocker(withEngine, lab.BaseImage)
	u.Config(`
		[profiles.box]
		image = "` + withEngine + `"
		command = ["sh", "-c"]
		egress = "listed"
		path = ["/node/bin"]
		env.NODE_PATH = "/modules"
		volumes = [
			{ host = "` + node + `", container = "/node", mode = "ro" },
			{ host = "` + lab.DockerFiles + `/testcontainers/node_modules", container = "/modules", mode = "ro" },
		]`)
	u.WriteFile("query.cjs", query)
	u.WriteFile("lazaret.toml", "[project]\ndocker = true\nsetup = 'docker pull -q postgres:17'\ntest = 'test -e work && node query.cjs'\n")
	u.Sh("git init -q; git add .; git commit -qm first")
	u.Launch("trust", "--yes").Expect(0)
	u.Launch("box", "--branch", "--name", "first", "--", "true").Expect(0, "docker.io/library/postgres:17")
	requests := hub.Requests()

	u.Launch("box", "--name", "task", "--task", "node query.cjs >work && git add work && git commit -qm work").Expect(0)
	if ended := u.Launch("wait", "task"); ended.Code != 0 {
		t.Fatal(ended, u.Launch("logs", "task"))
	}
	u.Launch("diff", "task").Expect(0, "+42 from PostgreSQL 17")
	u.Launch("ps", "-a").Expect(0, "passed")
	if hub.Requests() != requests {
		t.Error("the task or its test asked the registry for what the set-up had pulled")
	}
	u.NothingLeft()
}

const twoServices = `
services:
  web:
    build: .
    ports: ["8080:80"]
    healthcheck: { test: "wget -qO- 127.0.0.1", interval: 1s }
  client:
    image: busybox
    depends_on: { web: { condition: service_healthy } }
    volumes: [".:/project"]
    command: sh -c "wget -qO /project/fetched web && wget -qO /project/outside listed.example.com && sleep 600"
    healthcheck: { test: "test -s /project/outside", interval: 1s }
`

func TestAnImageIsGivenAnEngineThatRunsCompose(t *testing.T) {
	lab.ServeHub(t, lab.Internet)
	lab.DNS.Set(t, "deb.debian.org", lab.OtherInternet)
	lab.DNS.Set(t, "listed.example.com", lab.Internet)
	lab.World.HTTP(t, lab.At(lab.OtherInternet, 80), http.FileServer(http.Dir(lab.DockerFiles+"/debian")))
	lab.World.HTTP(t, lab.At(lab.Internet, 80), lab.Text("outside"))
	u := lab.New(t, lab.Podman4)
	u.DeriveImage("localhost/plain", lab.BaseImage, `rm -rf /etc/apt/sources.list.d/*
		echo 'deb [trusted=yes] http://deb.debian.org ./' >/etc/apt/sources.list`)
	u.DeriveImage("localhost/no-apt", lab.BaseImage, "rm /usr/bin/apt-get")
	u.Config(`
		[profiles.closed]
		image = "localhost/plain"
		docker = true
		egress = "listed"
		[profiles.box]
		extends = "closed"
		persistent_dirs = ["/root", "/usr", "/var", "/etc"]
		allow_domains = ["@packages", "listed.example.com"]
		[profiles.other]
		extends = "box"
		image = "localhost/no-apt"`)
	u.Inside("closed", "true").Expect(125, "cannot add a Docker engine to localhost/plain", "@packages")
	u.Inside("other", "true").Expect(125, "This image has no apt", "install dockerd")

	u.WriteFile("compose.yaml", twoServices)
	u.WriteFile("Dockerfile", "FROM busybox\nRUN echo built >/tmp/index.html\nCMD [\"httpd\", \"-f\", \"-h\", \"/tmp\"]\n")
	u.Inside("box", `exec 2>&1; timeout 100 docker compose up --wait; echo $(curl -sS localhost:8080; cat fetched outside)
		docker compose down -t 0; rm fetched outside
		timeout 100 docker compose up --wait; docker compose restart -t 0 web; timeout 100 docker compose up --wait
		echo again: $(curl -sS localhost:8080; cat fetched outside; docker compose exec -T client wget -qO- -T 20 web)`).
		Expect(0, "adding a Docker engine", "built built outside\n", "again: built built outsidebuilt")

	// What is removed stays away, and an archive that cannot be loaded is named.
	u.Inside("box", "docker rmi workspace-web").Expect(0)
	u.Inside("box", `cd /var/lib/lazaret-docker/images; echo "archives: $(ls *.tar | wc -l)"
		for archive in *.tar; do echo damaged >$archive; done
		docker images || : >names`).
		Expect(0, "archives: 1", "Docker engine did not start: cannot load busybox:latest")
	u.Inside("box", "docker run --rm busybox echo pulled again").Expect(0, "pulled again")
	u.NothingLeft()
}
