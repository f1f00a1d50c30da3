package build

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/podman"
)

func TestProgressIsEscapedAndShort(t *testing.T) {
	var out strings.Builder
	p := &progress{out: &out}
	for _, part := range []string{"STEP 2/9: ARG X\n--> 0a1b\n[1/2] STEP 3/9: RUN npm ", "install x\n\x1b]52;c;eA==\a\r0123abcd\n42\n"} {
		_, _ = io.WriteString(p, part)
	}
	if want := "  [1/2] STEP 3/9: RUN npm install x\n  \\x1b]52;c;eA==\\x07\n  42\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestAFailedStepIsNamedAndItsScriptIsNotTakenForItsOutput(t *testing.T) {
	var out strings.Builder
	p := &progress{out: &out, show: strings.NewReplacer(`RUN ["echo no Node"]`, "adding the agent").Replace}
	_, _ = io.WriteString(p, `STEP 2/9: RUN ["echo no Node"]
no git
Error: building at STEP "RUN sh -c set -e
echo no Node '{"a": 1}'
": while running runtime: exit status 3
`)
	const want = "  STEP 2/9: adding the agent\n  no git\n  failed (exit status 3): STEP 2/9: adding the agent\n"
	if tail := p.finish(); tail != "no git\nexit status 3" || out.String() != want {
		t.Errorf("kept %q, and printed\n%s", tail, out.String())
	}
}

func TestAFailedBuildKeepsItsOutputAndLeavesNoFiles(t *testing.T) {
	b := Builder{Dirs: dirs.Dirs{Cache: t.TempDir()}, Progress: io.Discard, Fresh: true}
	b.Run = func(_ context.Context, spec podman.BuildSpec, _ plan.Egress, output io.Writer) ([]string, error) {
		for _, name := range []string{podman.BuildFile, "context/a/b"} {
			text, _ := os.ReadFile(spec.Dir + "/" + name)
			_, _ = output.Write(text)
		}
		return []string{"refused a name"}, errors.New("exit status 1")
	}
	err := b.Build(t.Context(), Job{Containerfile: "FROM a\n", Files: map[string]string{"context/a/b": "ENOSPC"}})
	failure, _ := errors.AsType[Failure](err)
	if failure.Output != "FROM a\nENOSPC\n" || !strings.Contains(failure.Advice(""), "room") || !strings.HasSuffix(err.Error(), "\nrefused a name") {
		t.Errorf("%+v", failure)
	}
	if left, _ := os.ReadDir(b.Dirs.Cache); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}
