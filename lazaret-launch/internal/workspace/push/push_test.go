package push

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/trust"
	"lazaret/lazaret-launch/internal/workspace/gittest"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	policy "lazaret/policy/push"
)

func TestMain(m *testing.M) { gittest.Isolate(m) }

var (
	must = gittest.Must
	says = gittest.Says
)

// scene is a running private checkout in a project whose origin has a relative address.
type scene struct {
	*gittest.User
	shadow *shadow.Shadow
	agent  *gittest.Sandbox
}

func newScene(t *testing.T, script string) scene {
	t.Parallel()
	u := gittest.NewUser(t, "git init -q --bare ../origin.git; git remote add origin ../origin.git; git push -q origin main\n"+script)
	git, err := hostgit.New(u.Project)
	must(t, err)
	host, err := hostgit.Open(t.Context(), git, u.Project)
	must(t, err)
	store, err := shadow.Take(u.DataRoot, u.Project, "a", time.Second)
	must(t, err)
	s, err := shadow.Start(t.Context(), store, shadow.Checkout, "shell", []*hostgit.Repo{host})
	must(t, err)
	layout, err := s.Layout(nil)
	must(t, err)
	mounts := append(layout.Mounts, plan.Mount{Source: s.Files(), Target: plan.Workspace})
	return scene{u, s, gittest.NewSandbox(t, mounts, layout.Files)}
}

func (s scene) plan(script string, request policy.Request) (*clientkeeper.Push, error) {
	s.Helper()
	s.agent.Sh(script)
	must(s, s.shadow.Import(s.Context(), s.agent.Prefix, false))
	return Plan(s.Context(), s.Dirs, s.shadow, request)
}

func run(p *clientkeeper.Push) error {
	for _, argv := range p.Steps {
		step := exec.Command(argv[0], argv[1:]...)
		step.Dir = "/"
		if output, err := step.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
	}
	return nil
}

func TestThePlanShowsAllThatTheRemoteLacks(t *testing.T) {
	s := newScene(t, `commit unpushed; git config remote.origin.mirror true
		printf '#!/bin/sh\nexit 1\n' >.git/hooks/pre-push; chmod +x .git/hooks/pre-push`)
	p, err := s.plan("echo x >.envrc; git add .; commit shown", policy.Request{})
	must(t, err)
	says(t, p.Commits, " shown", " unpushed")
	says(t, p.Stat, "3 files changed")
	says(t, p.Risks, ".envrc")
	says(t, p.Addresses, strings.TrimSuffix(s.Project, "p")+"origin.git")
	if _, err := s.plan("commit late", policy.Request{}); err != nil || len(p.Warnings) > 0 || len(p.Commits) != 2 {
		t.Fatal(p, err)
	}
	must(t, run(p))
	s.Sh(`cd ../origin.git; at lazaret/agent-a shown; is "$(git for-each-ref | wc -l)" 2`)
}

func TestAForcedUpdateLosesOnlyWhatWasSaid(t *testing.T) {
	s := newScene(t, "git config remote.origin.fetch +refs/heads/main:refs/remotes/origin/main")
	p, err := s.plan("commit one", policy.Request{})
	must(t, err)
	must(t, run(p))
	p, err = s.plan("git commit -q --amend -m amended", policy.Request{})
	must(t, err)
	says(t, p.Warnings, "FORCED UPDATE", "loses 1 commit")

	s.Sh("cd ../origin.git; git update-ref refs/heads/lazaret/agent-a $(git commit-tree -p lazaret/agent-a -m theirs main^{tree})")
	says(t, []string{fmt.Sprint(run(p))}, "stale info")
	s.Sh("cd ../origin.git; git update-ref refs/heads/lazaret/agent-a lazaret/agent-a~")
	must(t, run(p))
	s.Sh("cd ../origin.git; at lazaret/agent-a amended")
}

func TestAnotherBranchIsSaidLoudly(t *testing.T) {
	s := newScene(t, "")
	p, err := s.plan(fmt.Sprintf("for i in $(seq %d); do git commit -q --allow-empty -m $i; done", maxCommits+2), policy.Request{Target: "main"})
	must(t, err)
	says(t, p.Warnings, "NOT THE AGENT'S OWN BRANCH: this moves main")
	says(t, p.Commits, "and 2 more")
	p, err = s.plan("git switch -qc topic; commit topic", policy.Request{Current: true})
	must(t, err)
	says(t, p.Warnings, "this moves topic")
	s.Sh("at " + p.Commit + " topic")
}

func TestRequestsThatAreRefused(t *testing.T) {
	s := newScene(t, "git remote add inside ./planted.git; git remote add shared ../shared/x.git; mkdir ../shared")
	must(t, trust.Writable(s.Dirs.State).Put(s.Sh("cd ../shared; pwd -P"), nil))
	_, err := s.plan("true", policy.Request{})
	says(t, []string{fmt.Sprint(err)}, "no commit of its own")
	s.agent.Sh("commit one; git switch -q --detach")
	for request, complaint := range map[policy.Request]string{
		{Remote: "../origin.git"}:    "is not a configured remote",
		{Remote: "--receive-pack=x"}: "is not a configured remote",
		{Remote: "inside"}:           "a sandbox can write",
		{Remote: "shared"}:           "a sandbox can write",
		{Target: "refs/tags/v1"}:     "not the name of a branch",
		{Target: "a b"}:              "not the name of a branch",
		{Current: true}:              "not on a branch",
	} {
		_, err := s.plan("true", request)
		says(t, []string{fmt.Sprint(err)}, complaint)
	}
}

func TestAnAddressIsShownWithoutItsLogin(t *testing.T) {
	s := newScene(t, "git remote add fork https://me:hunter2@example.test/r; git config remote.pushDefault fork")
	p, err := s.plan("commit one", policy.Request{})
	if err != nil || p.Addresses[0] != "https://example.test/r" || strings.Contains(fmt.Sprint(p), "hunter2") {
		t.Fatal(p, err)
	}
	says(t, p.Stat, "3 files changed") // nothing is known of that remote
}

func TestLargeFilesArePushedToo(t *testing.T) {
	s := newScene(t, `git lfs install --local >/dev/null; git lfs track '*.bin' >/dev/null; git add .; git commit -qm lfs`)
	p, err := s.plan("echo large >a.bin; git add a.bin; git commit -qm large", policy.Request{})
	must(t, err)
	must(t, run(p))
	s.Sh(`is "$(cat ../origin.git/lfs/objects/*/*/*)" large`)
}

func TestOnlyForceDropsACommitThatTheAgentDidNotMake(t *testing.T) {
	s := newScene(t, "")
	p, err := s.plan("commit one", policy.Request{})
	must(t, err)
	must(t, run(p))
	s.Sh(`git clone -q -b lazaret/agent-a ../origin.git ../reviewer; (cd ../reviewer; commit theirs; git push -q)
		git fetch -q`)
	if _, err = s.plan("commit two", policy.Request{}); err == nil || !strings.Contains(err.Error(), "would lose 1 commit") {
		t.Fatalf("without Force: %v", err)
	}
	p, err = s.plan("", policy.Request{Force: true, Pull: true})
	must(t, err)
	says(t, p.Warnings, "FORCED UPDATE", "loses 1 commit")
	if pr := *p.PullRequest; pr != (policy.PullRequest{Title: "one", Body: "- one\n- two", Base: "main"}) {
		t.Errorf("the pull request is %+v", pr)
	}
}

func TestTheRemoteIsTheOneThatGitWouldPushTo(t *testing.T) {
	s := newScene(t, "for name in upstream default fork; do git remote add $name https://example.test/$name; done")
	s.agent.Sh("commit one")
	for _, c := range []struct{ key, remote string }{
		{"branch.main.remote", "upstream"}, {"remote.pushDefault", "default"}, {"branch.main.pushRemote", "fork"},
	} {
		s.Sh("git config " + c.key + " " + c.remote)
		if p, err := s.plan("true", policy.Request{}); err != nil || p.Remote != c.remote {
			t.Errorf("with %s: %v, %v", c.key, p, err)
		}
	}
}

func TestWorkOnAnotherBranchGoesToTheAgentsOwn(t *testing.T) {
	s := newScene(t, "")
	_, err := s.plan("git switch -qc topic", policy.Request{})
	says(t, []string{fmt.Sprint(err)}, "no commit of its own")
	for _, script := range []string{"commit one", "git commit -q --amend -m amended"} {
		p, err := s.plan(script, policy.Request{})
		must(t, err)
		must(t, run(p))
	}
	s.Sh(`cd ../origin.git; at lazaret/agent-a amended; is "$(git for-each-ref | wc -l)" 2`)
}
