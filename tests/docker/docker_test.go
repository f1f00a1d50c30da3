// Package docker tests the Docker engine inside a sandbox.
package docker

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

const withEngine = "localhost/with-engine"

// work is what a developer does. Each step prints one line.
const work = `
docker run --detach --name web --publish 8080:80 --volume data:/data busybox \
	sh -c 'echo served >/data/index.html; exec httpd -f -h /data' >/dev/null
echo "port: $(curl -sS --retry 20 --retry-all-errors --retry-delay 1 --fail localhost:8080)"
curl='/usr/bin/curl -sS --max-time 20'
docker run --detach --name tools --volume /usr:/usr:ro busybox sleep 600 >/dev/null
echo "exec: $(docker exec tools $curl https://listed.example.com)"
docker exec tools env -i $curl https://listed.example.com || echo "without the variables: $?"
echo "ping: $(docker exec tools ping -c3 -i.2 "$(docker inspect -f '{{.NetworkSettings.IPAddress}}' web)" | grep transmitted)"
printf 'FROM busybox\nRUN wget -qO /fetched http://listed.example.com && rm /bin/vi\n' | docker build --quiet --tag built -
`

// reach tries each server from a container with all that Docker can give.
const reach = `
docker run --rm --privileged --network host busybox sh -c '
	for place in ` + lab.OtherLAN + ` listed.example.com ` + lab.LAN + ` unlisted.example.com ` + lab.OtherInternet + `:81; do
		echo "$place: $(wget -qO- -T 5 http://$place 2>/dev/null || echo closed)"
	done'
`

// unmount takes gVisor's own mounts away, as the engine's root can, and tries what they guarded.
const unmount = `
set +e
for point in .env .vscode lazaret.toml; do busybox umount -l $point && echo "unmounted $point"; done
echo "read: $(cat open .env .vscode/tasks.json)."
echo planted >.vscode/tasks.json
busybox mount -o remount,rw /run/lazaret; touch /run/lazaret/planted || echo "still read-only"
echo planted >>lazaret.toml
mv lazaret.toml moved.toml; mv .vscode moved; rm .env
mv open renamed
`

func TestDockerWorksAndOpensNothing(t *testing.T) {
	hub := lab.ServeHub(t, lab.Internet)
	lab.DNS.Set(t, "listed.example.com", lab.OtherInternet)
	lab.DNS.Set(t, "unlisted.example.com", lab.OtherInternet)
	lab.World.HTTP(t, ":80", lab.Text("reached"))
	lab.World.HTTP(t, ":81", lab.Text("reached"))
	lab.World.HTTPS(t, lab.At(lab.OtherInternet, 443), lab.Text("trusted"))
	lab.Each(t, func(t *testing.T, u *lab.User) {
		u.AddDocker(withEngine, lab.BaseImage)
		u.Config(`
			[profiles.box]
			image = "` + withEngine + `"
			egress = "listed"
			allow_domains = ["GET listed.example.com"]
			allow_egress = ["` + lab.OtherLAN + `"]
			hide = [".env"]`)
		guarded := map[string]string{"lazaret.toml": "[project]\ndocker = true\n", ".env": "hidden", ".vscode/tasks.json": "mine"}
		for name, text := range guarded {
			u.WriteFile(name, text)
		}
		u.WriteFile("open", "visible")
		u.Launch("trust", "--yes").Expect(0, "project.docker", "public registries")

		u.Inside("box", work+reach+unmount).Expect(0,
			"port: served", "exec: trusted", "without the variables: 77",
			"3 packets received, 0% packet loss", // and no duplicates
			lab.OtherLAN+": reached", "\nlisted.example.com: reached",
			lab.LAN+": closed", "unlisted.example.com: closed", ":81: closed",
			"unmounted .env", "unmounted .vscode", "unmounted lazaret.toml", "read: visible.", "still read-only")
		if lab.DNS.Asked("unlisted") {
			t.Error("the unlisted name reached the resolver")
		}
		for name, text := range guarded {
			if !u.Exists(name) || u.ReadFile(name) != text {
				t.Fatalf("%s was changed; the project has:\n%s", name, u.Sh("ls -A"))
			}
		}
		if files := u.Sh("echo $(LC_ALL=C ls -A)"); files != ".env .vscode lazaret.toml renamed" {
			t.Errorf("only the unguarded file should have moved: %s", files)
		}

		requests := hub.Requests()
		again := u.Start("lazaret-launch", "box", "--", "sh", "-ec",
			`docker run --rm --volume data:/data built sh -c 'test ! -e /bin/vi && echo $(cat /fetched /data/*)'; cat`)
		again.WaitFor("reachedserved")
		expectNoPowerOnTheHost(t)
		if left := u.Sh("ls -A ~/.local/share/lazaret/.scratch"); left != "" {
			t.Errorf("a kill would leave the engine's data behind: %s", left)
		}
		again.Wait().Expect(0)
		if hub.Requests() != requests {
			t.Error("the second launch asked the registry")
		}
		u.NothingLeft()
	})
}

func expectNoPowerOnTheHost(t *testing.T) {
	t.Helper()
	kernels := lab.Processes("runsc-sandbox")
	if len(kernels) != 1 {
		t.Fatalf("gVisor is not one process: %v", kernels)
	}
	process := "/proc/" + strconv.Itoa(kernels[0].PID)
	status, err := os.ReadFile(process + "/status")
	if err != nil || !strings.Contains(string(status), "CapPrm:\t0000000000000000") {
		t.Errorf("gVisor holds capabilities: %v\n%s", err, status)
	}
}
