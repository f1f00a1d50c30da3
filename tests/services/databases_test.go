package services

import (
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/tests/lab"
)

const composeFile = `services:
  app:
    build: .
    depends_on: [db, cache]
  db:
    image: ` + lab.DatabaseImage + `
    environment:
      POSTGRES_DB: ${DATABASE:-app}
    ports: ["5433:5432"]
    healthcheck:
      test: ["CMD-SHELL", "pg_isready -h localhost -U postgres"]
    privileged: true
  migrate:
    image: ` + lab.DatabaseImage + `
    entrypoint: psql -h db -U postgres -d app -c "create table if not exists notes (text text)"
    depends_on:
      db: {condition: service_healthy}
  cache:
    image: ` + lab.DatabaseImage + `
    container_name: redis
    entrypoint: [redis-server, --dir, /data, --save, "3600 1"]
    user: postgres
    volumes: ["cache:/data", "/:/host"]
    depends_on:
      migrate: {condition: service_completed_successfully}
volumes:
  cache:
`

func TestEachSandboxHasItsOwnPostgresAndRedis(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	u.MakeDatabaseImage()
	u.WriteFile("compose.yaml", composeFile)
	trusted(u, lab.DatabaseImage, "[project]\ncompose = 'compose.yaml'\n")
	const psql = "psql -U postgres -d app -At "
	run := func(name, script string) lab.Result {
		return u.Launch("box", "--name", name, "--", "sh", "-ec", script)
	}
	exec := func(name, script string) lab.Result { return u.Launch("exec", name, "--", "sh", "-ec", script) }

	u.Launch("box", "--name", "one", "-d", "--", "sleep", "infinity").Expect(0)
	u.Launch("check", "box").
		Expect(0, "service app is not started", "service db: not obeyed: privileged", "service cache: not obeyed: volumes (/)")
	exec("one", psql+`-h db -c "insert into notes values ('of one')"; redis-cli -h cache set owner one`).Expect(0)
	run("two", psql+`-h localhost -p 5433 -c "select 'rows: ' || count(*) from notes"; echo "[$(redis-cli -h redis get owner)]"`).
		Expect(0, "rows: 0", "[]")
	u.Launch("logs", "one", "db").Expect(0, "ready to accept connections")
	u.Launch("logs", "one", "nonesuch").Expect(125, "cache, db, migrate")

	// Redis saves only because it is asked to stop. Postgres must come through a kill as well.
	u.Launch("stop", "one").Expect(0)
	u.Launch("box", "--name", "one", "-d", "--", "sleep", "infinity").Expect(0)
	exec("one", psql+`-h db -c "insert into notes values ('before the kill')"; redis-cli get owner`).Expect(0, "one")
	if err := unix.Kill(u.Keeper("one").PID, unix.SIGKILL); err != nil {
		t.Fatal(err)
	}
	lab.Eventually(t, "the services to end with their keeper", func() bool { return len(lab.Processes("runsc-sandbox")) == 0 })
	run("one", psql+`-h db -c "select * from notes"`).Expect(0, "of one", "before the kill")

	u.Launch("discard", "one", "--yes").Expect(0)
	u.Launch("logs", "one", "db").Expect(125)
	u.NothingLeft()
	if left := u.Sh("find ~/.local/share/lazaret -path '*/one/services' -print -o -name data -prune"); left != "" {
		t.Errorf("discard left %s", left)
	}
}
