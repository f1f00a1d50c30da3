package review

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/workspace/gittest"
	"lazaret/lazaret-launch/internal/workspace/identity"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/lazaret-launch/internal/workspace/userside"
)

func TestMain(m *testing.M) { gittest.Isolate(m) }

var errRefused = errors.New("the user said no")

// user reviews the work of a sandbox named a, which has no walls.
type user struct {
	*gittest.User
	told        []string
	inspections int
}

func newUser(t *testing.T, script string) *user {
	t.Parallel()
	return &user{User: gittest.NewUser(t, script)}
}

func (u *user) save() {
	hosts, err := userside.Hosts(u.Context(), u.Dirs, u.Project)
	gittest.Must(u, err)
	_, err = identity.Of(u.DataRoot, u.Project)
	gittest.Must(u, err)
	project, err := userside.UndoProject(u.Dirs, u.DataRoot, u.Project, hosts)
	gittest.Must(u, err)
	draft, err := project.Begin(u.Context(), "a", nil)
	gittest.Must(u, err)
	defer draft.Close()
	_, err = draft.Shields()
	gittest.Must(u, err)
	_, err = draft.Keep(u.Context())
	gittest.Must(u, err)
}

// agent is a launch that runs script.
func (u *user) agent(mode shadow.Mode, script string) {
	u.Helper()
	hosts, err := userside.Hosts(u.Context(), u.Dirs, u.Project)
	gittest.Must(u, err)
	store, err := shadow.Take(u.DataRoot, u.Project, "a", storeWait)
	gittest.Must(u, err)
	defer store.Release()
	s, err := shadow.Start(u.Context(), store, mode, "shell", hosts)
	gittest.Must(u, err)
	defer s.Close()
	layout, err := s.Layout(nil)
	gittest.Must(u, err)
	box := gittest.NewSandbox(u.TB, append(layout.Mounts, plan.Mount{Source: s.Files(), Target: plan.Workspace}), layout.Files)
	gittest.Must(u, s.Claim(u.Context()))
	if mode == shadow.InPlace {
		u.save()
	}
	box.Sh(script)
	gittest.Must(u, s.Import(u.Context(), box.Prefix, true))
}

// inspect turns the paths that a sandbox would see, in arguments and alternates, into those of their mounts.
func (u *user) inspect(mounts []plan.Mount, _ []plan.File) ([]string, func(), error) {
	u.inspections++
	var pairs []string
	script := "for arg; do shift; case $arg in\n"
	for _, m := range mounts {
		pairs = append(pairs, m.Target, m.Source)
		script += strings.NewReplacer("TARGET", m.Target, "SOURCE", m.Source).
			Replace("TARGET*) arg=SOURCE${arg#TARGET};; --*=TARGET*) arg=${arg%%=*}=SOURCE${arg#*=TARGET};;\n")
	}
	for _, m := range mounts {
		files, _ := filepath.Glob(m.Source + "/[0-9]/objects/info/alternates")
		for _, file := range files {
			text, _ := os.ReadFile(file)
			gittest.Must(u, os.WriteFile(file, []byte(strings.NewReplacer(pairs...).Replace(string(text))), 0o600))
		}
	}
	script += `esac; set -- "$@" "$arg"; done; INSIDE=yes exec "$@"`
	return []string{"sh", "-c", script, "inspector"}, func() {}, nil
}

func (u *user) subject() Subject {
	u.told = nil
	return Subject{
		Dirs: u.Dirs, DataRoot: u.DataRoot, Project: u.Project, Name: "a", Inspect: u.inspect,
		Tell: func(line string) { u.told = append(u.told, line) }, Exposed: func() bool { return false },
	}
}

func (u *user) open() *Review {
	u.Helper()
	r, err := Open(u.Context(), u.subject())
	gittest.Must(u, err)
	return r
}

func (u *user) diff() string {
	u.Helper()
	r := u.open()
	defer r.Close()
	var out strings.Builder
	gittest.Must(u, r.Diff(u.Context(), &out, DiffOptions{}))
	return out.String()
}

func (u *user) mergeWith(ctx context.Context, confirm func() error) error {
	r := u.open()
	defer r.Close()
	return r.Merge(ctx, MergeOptions{Confirm: confirm})
}

// merge gives answer to any question.
func (u *user) merge(answer error) error {
	return u.mergeWith(u.Context(), func() error { return answer })
}

func (u *user) loss() string {
	r := u.open()
	defer r.Close()
	lines, err := r.Loss(u.Context())
	gittest.Must(u, err)
	return strings.Join(lines, "\n")
}

func (u *user) says(text string, parts ...string) {
	u.Helper()
	gittest.Says(u, []string{text}, parts...)
}

func (u *user) lacks(text string, parts ...string) {
	u.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			u.Fatalf("%q is in:\n%s", part, text)
		}
	}
}

func (u *user) fails(err error, parts ...string) {
	u.Helper()
	if err == nil {
		u.Fatalf("no error; it said %q", u.told)
	}
	u.says(err.Error()+"\n"+fail.HintOf(err), parts...)
}
