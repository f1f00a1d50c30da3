package survey

import (
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"testing"
)

func TestTheReleaseOfNode(t *testing.T) {
	for _, c := range []struct{ file, text, engines, want string }{
		{".nvmrc", "v20.18.1\r\n", "", "20.18.1"},
		{".nvmrc", "# ours\nlts/Iron\n", ">=18", "20"},
		{".nvmrc", "lts/*", "", ""},
		{".nvmrc", "24.1.0", "^24", ""},
		{".nvmrc", "24.1.0", "24.1.0", "24.1.0"},
		{".nvmrc", "16", ">=20", ""},
		{".nvmrc", "15.3.0", "", "14-bullseye"},
		{".nvmrc", "8", "", ""},
		{".nvmrc", "20; rm", "", "20"},
		{".node-version", "22.3", "", "22.3"},
		{".tool-versions", "ruby 3.3.0\nnodejs 22.1.0\n", "", "22.1.0"},
		{"mise.toml", "[tools]\nnode = '26'\n", "", "26"},
		{"README", "", "*", ""},
		{"README", "", "^20.0.0 || >=22.0.0", ""},
		{"README", "", ">= 18 < 23", "22"},
		{"README", "", "20.x", "20"},
		{"README", "", "18.2 - 20", "20"},
		{"README", "", "~20.11", "20.11"},
		{"README", "", "^23.1.0", "23"},
		{"README", "", ">24", "26"},
		{"README", "", "<=0.10", ""},
	} {
		engines, _ := json.Marshal(c.engines)
		found := project(t, map[string]string{c.file: c.text, "package.json": `{"engines": {"node": ` + string(engines) + `}}`})
		if got := strings.TrimPrefix(found.stacks[0].pinned, "docker.io/library/node:"); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestTheAgentsHaveThatNode(t *testing.T) {
	profile, err := os.ReadFile("../builtin/claude/profile.toml")
	if err != nil || !strings.Contains(string(profile), "library/node:"+strconv.Itoa(agentsNode)+"-") {
		t.Errorf("agentsNode is not the release in the built-in profile: %v", err)
	}
}
