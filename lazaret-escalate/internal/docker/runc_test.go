package docker

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAContainerGetsTheCertificatesAndKeepsItsOwnSettings(t *testing.T) {
	variables := trustVariables([]string{
		"API_KEY=placeholder", "SSL_CERT_FILE=/run/lazaret/tls/bundle.pem", "PIP_CERT=/run/lazaret/tls/bundle.pem",
		"JAVA_TOOL_OPTIONS=-Xmx1g -Dstore=/run/lazaret/tls/bundle.jks -javaagent:/only/in/the/sandbox.jar",
	})
	const process = `{"env":["PIP_CERT=/mine"],"rlimits":[{"hard":18446744073709551615}]}`
	const changed = `{"env":["PIP_CERT=/mine","SSL_CERT_FILE=/run/lazaret/tls/bundle.pem",` +
		`"JAVA_TOOL_OPTIONS=-Dstore=/run/lazaret/tls/bundle.jks"],"rlimits":[{"hard":18446744073709551615}]}`
	const mount = `{"destination":"/run/lazaret/tls","options":["bind","ro"],"source":"/run/lazaret/tls","type":"bind"}`
	dir := t.TempDir()
	file := filepath.Join(dir, "config.json")
	for _, c := range []struct {
		args         []string
		before, want string
	}{
		{[]string{"create", "--bundle", dir, "id"}, `{"process":` + process + `}`, `{"mounts":[` + mount + `],"process":` + changed + `}`},
		{[]string{"exec", "--process", file, "id"}, process, changed},
		{[]string{"delete", "id"}, process, process},
	} {
		if err := os.WriteFile(file, []byte(c.before), 0o600); err != nil {
			t.Fatal(err)
		}
		err := addTrust(c.args, variables)
		if got, _ := os.ReadFile(file); err != nil || string(got) != c.want {
			t.Errorf("%q: %v\n%s", c.args, err, got)
		}
	}
}
