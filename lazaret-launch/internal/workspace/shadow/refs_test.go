package shadow

import (
	"errors"
	"maps"
	"os/exec"
	"strings"
	"testing"

	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/subpath"
)

// FuzzPrivateRefs: whatever a sandbox writes, only well-formed ids go to the host, under the sandbox's own names.
func FuzzPrivateRefs(f *testing.F) {
	id := strings.Repeat("a", 40)
	f.Add("ref: refs/heads/x\n", id+" refs/heads/x\n"+id+" refs/stash\n^"+id+"\n", id+" "+id+" Dev")
	f.Add(id, id+" refs/heads/../../heads/main\n"+id+" refs/tags/a b\n"+id+" refs/heads/a.lock\n"+id+" refs/heads/-a@{1}", "")
	f.Add("--all", id+" refs/lazaret/earlier/x\n"+id+" refs/heads/lazaret/agent-a\n", "a b c")
	f.Fuzz(func(t *testing.T, head, packed, stashLog string) {
		git, err := hostiledir.Open(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		defer git.Release()
		if err := errors.Join(git.Put("HEAD", head), git.Put("packed-refs", packed), git.Put("logs/refs/stash", stashLog)); err != nil {
			t.Fatal(err)
		}
		p, err := (&Repo{Part: &Part{}}).readPrivate(git)
		if err != nil || !maps.Equal(parsePacked(formatPacked(p.refs)), p.refs) {
			t.Fatal(p, err)
		}
		for ref, id := range p.tips("a", nil, &Part{}) {
			if !hostgit.IsID(id) || !subpath.Within(ref, Namespace("a").All()...) || exec.Command("git", "check-ref-format", ref).Run() != nil {
				t.Fatalf("%q at %q", ref, id)
			}
		}
	})
}
