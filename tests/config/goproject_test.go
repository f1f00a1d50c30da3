//go:build long

package config

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

func TestAGoProjectGoesFromCloneToPassingTests(t *testing.T) {
	lab.DNS.Set(t, "proxy.golang.org", lab.Internet)
	const module, source = "module example.com/twice\n", "package twice\n\nfunc Of(n int) int { return 2 * n }\n"
	servePackage(t, ".zip", map[string]string{"example.com/twice@v1.0.0/go.mod": module, "example.com/twice@v1.0.0/twice.go": source},
		map[string]string{"/example.com/twice/@v/v1.0.0.mod": module, "/example.com/twice/@v/v1.0.0.info": `{"Version": "v1.0.0"}`})
	u := lab.New(t, lab.Podman4)
	u.Config("[profiles.shell]\nenv.GOFLAGS = '-gcflags=all=-N'\n" + asAnAgent) // which compiles sooner
	u = cloneAndTrust(u, map[string]string{
		"go.mod": "module app\n\ngo 1.21\n\nrequire example.com/twice v1.0.0\n",
		"go.sum": fmt.Sprintf("example.com/twice v1.0.0 %s\nexample.com/twice v1.0.0/go.mod %s\n",
			goSum("example.com/twice@v1.0.0/go.mod", module, "example.com/twice@v1.0.0/twice.go", source), goSum("go.mod", module)),
		"app_test.go": `package app; import ("testing"; "example.com/twice"); func Test(t *testing.T) { if twice.Of(2) != 4 { t.Fail() } }`,
	})
	// The host's image has Go, so the image that init names is not pulled. The tests find the module without a network.
	tests := u.Launch("shell", "--branch", "--", "env", "GOPROXY=off", "go", "test", "-vet=off", "-x").Expect(0, "PASS")
	if strings.Contains(tests.Stderr, " -p example.com/twice ") || strings.Contains(tests.Stderr, " -p testing ") {
		t.Errorf("the sandbox compiled a dependency again:\n%s", tests)
	}
}

// goSum hashes files, given as names and contents in order, as go.sum does.
func goSum(files ...string) string {
	sum := sha256.New()
	for i := 0; i < len(files); i += 2 {
		_, _ = fmt.Fprintf(sum, "%x  %s\n", sha256.Sum256([]byte(files[i+1])), files[i])
	}
	return "h1:" + base64.StdEncoding.EncodeToString(sum.Sum(nil))
}
