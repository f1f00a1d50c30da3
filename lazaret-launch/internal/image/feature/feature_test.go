package feature

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
)

func TestTheStepsOfOneFeature(t *testing.T) {
	in := Installer{Command: []string{"install"}, origins: map[string]origin{"x.io/a": {"--from=id ", "/features/0"}}}
	var steps strings.Builder
	err := in.write(&steps, proto.Install{
		ID: "x.io/a", Env: []plan.Variable{{Name: "PATH", Value: `/a "b":${PATH}`}}, Options: []plan.Variable{{Name: "ON", Value: "true"}},
	})
	const want = `ENV PATH="/a \"b\":${PATH}"` + "\n" + `COPY --from=id ["/features/0","/tmp/lazaret-feature"]` + "\n" +
		`RUN ["--step","{\"name\":\"installing the feature x.io/a\"}","install","/tmp/lazaret-feature","ON=true"]` + "\n"
	if steps.String() != want || err != nil {
		t.Errorf("got %s, %v", steps.String(), err)
	}
	for _, install := range []proto.Install{
		{ID: "x.io/a", Env: []plan.Variable{{Name: "A", Value: "a\nFROM oci:/x"}}},
		{ID: "x.io/a", Env: []plan.Variable{{Name: "A=a\nFROM oci:/x\nENV B"}}},
		{ID: "../../never-fetched"},
	} {
		if in.write(&steps, install) == nil {
			t.Errorf("accepted %+v", install)
		}
	}
}

func TestADescriptionIsCollectedFromItsLines(t *testing.T) {
	texts := make([]string, 2)
	var shown []string
	for _, line := range []string{"1 ew==", "7 ew==", "-1 ew==", "1 fQ==", "0 !"} {
		shown = append(shown, collect(texts, proto.FetchMark+line))
	}
	if !slices.Equal(texts, []string{"", "{}"}) || strings.Join(shown, "") != "" || collect(texts, "an error") != "an error" {
		t.Errorf("%q, %q", texts, shown)
	}
}

func TestALinkTakesThePlaceOfWhatTheImageHas(t *testing.T) {
	top := t.TempDir()
	if err := os.MkdirAll(top+"/app/old", 0o755); err != nil {
		t.Fatal(err)
	}
	command := linkCommand([]plan.Link{{At: top + "/app", Source: "."}, {At: top + "/new dir/conf", Source: "etc/conf"}})
	if printed, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%s, %v", printed, err)
	}
	for at, want := range map[string]string{"app": "/workspace", "new dir/conf": "/workspace/etc/conf"} {
		if got, err := os.Readlink(filepath.Join(top, at)); got != want {
			t.Errorf("%s leads to %q, %v", at, got, err)
		}
	}
}
