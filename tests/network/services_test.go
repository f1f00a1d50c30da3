package network

import (
	"fmt"
	"testing"

	"lazaret/tests/lab"
)

func TestAServiceUsesNeitherSecretsNorHostPorts(t *testing.T) {
	u, log := lab.New(t, lab.Podman4), new(recorder)
	lab.World.HTTPS(t, ":443", log)
	lab.Machine.HTTP(t, "127.0.0.1:7010", log)
	lab.DNS.Set(t, "api.example.test", lab.Internet)
	u.Setenv("REAL_KEY", realKey)
	configure(u, `host_ports = ["7010"]`, `secrets.KEY = { from = "env:REAL_KEY", domains = ["api.example.test"] }`)
	const service = `curl -sk -H "X-Api-Key: sk-ant-api03-LazaretPlaceholder$(printf KEY | sha256sum | cut -c-22)" ` +
		`https://api.example.test/service; curl -s localhost:7010/service-port; curl -s 198.19.66.1:7010/hub; ` +
		// It asks the sandbox's init for port 7010 of the sandbox's loopback.
		`printf '\033\142GET /door HTTP/1.0\r\n\r\n' | nc -w 60 198.19.66.2 64955; exec python3 -m http.server 5432`
	u.WriteFile("lazaret.toml", fmt.Sprintf("[project.services.db]\nimage = %q\ncommand = ['sh', '-c', %q]\n", lab.BaseImage, service))
	u.Launch("trust", "--yes").Expect(0)
	u.Inside("net", curl+keyHeader+"https://api.example.test/sandbox 127.0.0.1:7010/four '[::1]:7010/six'").
		Expect(0, "only the sandbox itself may connect")
	for path, keyed := range map[string]bool{"/sandbox": true, "/service": false, "/four": false, "/six": false} {
		if key := log.must(t, path).Header.Get("X-Api-Key"); (key == realKey) != keyed {
			t.Errorf("%s came with %q", path, key)
		}
	}
	for _, path := range []string{"/service-port", "/hub", "/door"} {
		log.never(t, path)
	}
}
