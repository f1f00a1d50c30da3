package shadow

import (
	"testing"
	"time"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/gittest"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

func TestMain(m *testing.M) { gittest.Isolate(m) }

var (
	must = gittest.Must
	says = gittest.Says
)

// session is one launch under the name "a".
type session struct {
	*Shadow
	*gittest.Sandbox
	said []string // before the command started
}

func newUser(t *testing.T, script string) *gittest.User {
	t.Parallel()
	return gittest.NewUser(t, script)
}

func take(u *gittest.User) (*Store, []*hostgit.Repo) {
	hosts, err := hostgit.OpenAll(u.Context(), u.Project)
	must(u, err)
	store, err := Take(u.DataRoot, u.Project, "a", time.Second)
	must(u, err)
	return store, hosts
}

func launch(u *gittest.User, mode Mode) *session {
	u.Helper()
	store, hosts := take(u)
	s, err := Start(u.Context(), store, mode, "shell", hosts)
	must(u, err)
	layout, err := s.Layout(nil)
	must(u, err)
	mounts := append(layout.Mounts, plan.Mount{Source: s.Files(), Target: plan.Workspace})
	box := gittest.NewSandbox(u.TB, mounts, layout.Files)
	must(u, s.Claim(u.Context()))
	must(u, s.CatchUp(u.Context(), box.Prefix))
	return &session{s, box, s.Notes()}
}

func (s *session) collect() error { return s.Import(s.Context(), s.Prefix, false) }

// do runs a script as the agent, and imports.
func (s *session) do(script string) *session {
	s.Helper()
	s.Sh(script)
	must(s, s.collect())
	return s
}

// end returns the closing lines.
func (s *session) end() []string {
	s.Survey(s.Context(), s.Prefix)
	must(s, s.Unpin(s.Context()))
	defer s.kill()
	return s.Summary(s.Context())
}

func (s *session) kill() {
	s.Close()
	s.Store.Release()
}
