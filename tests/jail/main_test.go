// Package jail tests lazaret-jail from outside and, through the guests in testdata, from inside.
package jail

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"lazaret/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// guests is a root that holds /probe, /bare and /gopher. No test changes it.
const guests = "/tmp/jail-guests"

var buildGuests = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("sh", "-ec", `mkdir -m 755 "$0"
		gcc -O1 -w -static -o "$0/probe" testdata/probe.c
		gcc -O1 -static -nostdlib -fno-stack-protector -o "$0/bare" testdata/bare.c
		CGO_ENABLED=0 go build -o "$0/gopher" ./testdata/gopher
		chmod 755 "$0"/*`, guests).CombinedOutput()
})

type user struct{ *lab.User }

func login(t testing.TB, variant lab.Variant) user {
	t.Helper()
	if out, err := buildGuests(); err != nil {
		t.Fatalf("cannot build the guests: %v\n%s", err, out)
	}
	return user{lab.New(t, variant)}
}

var accounts = map[string]lab.Variant{"rootless": lab.Podman4, "root": lab.Root}

func bothWays(t *testing.T, test func(t *testing.T, u user)) {
	for name, variant := range accounts {
		t.Run(name, func(t *testing.T) { test(t, login(t, variant)) })
	}
}

// jail runs the words in the guests' root, unless they name another, and records to the file "log".
func (u user) jail(words string, more ...string) lab.Result {
	u.T.Helper()
	return u.Run("lazaret-jail", append(jailArgs(words), more...)...)
}

func jailArgs(words string) []string {
	return append([]string{"--root=" + guests, "--audit=log"}, strings.Fields(words)...)
}

// ownRoot makes the directory "root", with a copy of the probe, which any user may change.
func (u user) ownRoot() { u.Sh("mkdir -m 777 root; cp " + guests + "/probe root/") }

// record holds a record's values as JSON, by dotted path.
type record map[string]string

func (u user) lastRecord(path string) record {
	u.T.Helper()
	lines := strings.Split(strings.TrimSpace(u.ReadFile(path)), "\n")
	r := record{}
	var flatten func(prefix string, object []byte) error
	flatten = func(prefix string, object []byte) error {
		var fields map[string]json.RawMessage
		err := json.Unmarshal(object, &fields)
		for key, value := range fields {
			r[prefix+key] = strings.Trim(string(value), `"`)
			_ = flatten(prefix+key+".", value)
		}
		return err
	}
	if err := flatten("", []byte(lines[len(lines)-1])); err != nil {
		u.T.Fatal(err)
	}
	return r
}

// recorded checks the newest record for each key=value, and for each bare kind of observation.
func (u user) recorded(want string) record {
	u.T.Helper()
	r := u.lastRecord("log")
	for _, item := range strings.Fields(want) {
		key, value, isPair := strings.Cut(item, "=")
		if isPair && r[key] != value {
			u.T.Errorf("the record has %s=%s, want %s", key, r[key], value)
		}
		if !isPair && !strings.Contains(r["observations"], `"kind":"`+item+`"`) {
			u.T.Errorf("the record lacks %s: %s", item, r["observations"])
		}
	}
	return r
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}
