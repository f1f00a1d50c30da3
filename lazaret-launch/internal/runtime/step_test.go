package runtime

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/buildstep"
)

func TestAStepGetsOnlyWhatTheRulesList(t *testing.T) {
	root := t.TempDir()
	if err := os.Symlink("/", root+"/tmp"); err != nil {
		t.Fatal(err)
	}
	var spec ociSpec
	err := json.Unmarshal([]byte(`{"root": {"path": "`+root+`"}, "hooks": {"prestart": [{"path": "/unwanted"}]},
		"process": {"args": ["make"], "cwd": "/src", "env": ["A=image", "C=image"], "user": {"uid": 1000},
			"capabilities": {"effective": ["CAP_UNWANTED"]}},
		"linux": {"devices": [{"path": "/dev/unwanted"}], "namespaces": [{"type": "network", "path": "/unwanted"}]},
		"mounts": [{"destination": "/run/secrets", "type": "bind", "source": "/unwanted"},
			{"destination": "/src/go.mod", "type": "bind", "source": "/context/go.mod", "options": ["rw"]}]}`), &spec)
	if err != nil {
		t.Fatal(err)
	}
	rules := stepRules{
		NetNS: "/stage/netns", Env: []string{"A?=ours", "B?=ours"}, Targets: []string{"/src/go.mod"}, Context: "/unwanted",
		Mounts: []plan.Mount{{Source: "/stage/1", Target: "/etc/resolv.conf"}},
	}
	document, _ := json.Marshal(rules.confine(spec, buildstep.Step{Env: []string{"C=step"}}))
	text := string(document)
	for _, want := range []string{
		`"env":["A=image","C=step","HOME=","B=ours"]`, `"args":["/dev/lazaret/step","{\"uid\":1000,\"gid\":0}","make"]`,
		`{"type":"network","path":"/stage/netns"}`,
		`"source":"/stage/1","options":["rbind","ro"]`, `"source":"/context/go.mod","options":["rbind","ro"]`,
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %s in %s", want, text)
		}
	}
	for _, avoid := range []string{"unwanted", "sys_admin", `"destination":"/tmp"`} {
		if strings.Contains(strings.ToLower(text), avoid) {
			t.Errorf("%s is in %s", avoid, text)
		}
	}
}

func TestPodmanBuildsWithoutTheHostsProxyOrHabits(t *testing.T) {
	rules := stepRules{Env: []string{"SSL_CERT_FILE?=" + plan.RunDir + "/b.pem"}, Mounts: []plan.Mount{{Source: "/stage/2", Target: plan.RunDir}}}
	got := rules.podmanEnv([]string{"HOME=/h", "https_proxy=p", "BUILDAH_ISOLATION=chroot"}, "/scratch")
	if !slices.Equal(got, []string{"HOME=/h", "SSL_CERT_FILE=/stage/2/b.pem", "TMPDIR=/scratch"}) {
		t.Error(got)
	}
}

func TestAStoppedBuildStartsNoStep(t *testing.T) {
	if err := RunStep(t.TempDir()+"/removed", []string{"create", "--bundle", "/b"}); err == nil {
		t.Error("it started")
	}
}
