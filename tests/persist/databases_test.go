//go:build long

package persist

import (
	"net/http"
	"testing"

	"lazaret/tests/lab"
)

const (
	// This logs in to MariaDB as the server's own account.
	startDatabases = `for server in postgresql mariadb redis-server; do service $server start >/dev/null 2>&1 & done; wait
		sql() { su postgres -c "psql -qAt -c \"$1\"" 2>&1; mariadb -Nse "create database if not exists app; use app; $1"; }
		cd /; sql "create table if not exists seen (name text)" >/dev/null
		sql "insert into seen values ('$LAZARET_SANDBOX')"; redis-cli rpush seen $LAZARET_SANDBOX >/dev/null; redis-cli save >/dev/null
		echo seen $(sql "select name from seen"; redis-cli lrange seen 0 -1).`
)

func TestEachSandboxHasItsOwnDatabases(t *testing.T) {
	u := lab.New(t, lab.Podman4)
	lab.DNS.Set(t, "mirror.example.com", lab.Internet)
	lab.World.HTTP(t, lab.At(lab.Internet, 80), http.FileServer(http.Dir(tools+"/debian")))
	u.Config(profile("dev", lab.BaseImage, "/root", "/usr", "/var", "/etc"))
	detach(u, "dev", "installer")
	detach(u, "dev", "early") // it runs before there is any database
	exec(u, "installer", useMirror+`apt-get -qq update; DEBIAN_FRONTEND=noninteractive \
		apt-get -qq -o Dpkg::Options::=--force-unsafe-io install --no-install-recommends postgresql mariadb-server redis-server`).Expect(0)
	exec(u, "installer", startDatabases).Expect(0, "seen installer installer installer.")

	detach(u, "dev", "late")
	early := u.Start("lazaret-launch", "exec", "early", "--", "sh", "-ec", startDatabases)
	exec(u, "late", startDatabases).Expect(0, "seen late late late.")
	early.Wait().Expect(0, "seen early early early.")
	u.Launch("stop", "--all").Expect(0)

	named(u, "dev", "late", startDatabases).Expect(0, "seen late late late late late late.")
	u.Launch("discard", "late", "--yes").Expect(0)
	if left := u.Sh("ls " + u.Path(store+".own") + "/*"); left != "early\ninstaller" {
		t.Errorf("after a discard these have data: %q", left)
	}
	u.NothingLeft()
}
