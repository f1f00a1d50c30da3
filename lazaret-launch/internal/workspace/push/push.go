// Package push works out a push of a sandbox's work. It sends nothing and runs nothing of the project's: whoever shows
// the result to the user runs its steps. In a partial clone, it may fetch what the diffstat needs.
package push

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/policy/gitconfig"
	policy "lazaret/policy/push"
)

// Plan pins the newest commit that the host has received. Its errors name no path of the host's.
func Plan(ctx context.Context, d dirs.Dirs, s *shadow.Shadow, request policy.Request) (*clientkeeper.Push, error) {
	ctx, cancel := context.WithTimeout(ctx, planTime)
	defer cancel()
	own := s.Names().Branch()
	source, ref := own, own
	current, head := s.Head(s.Repos[0])
	if request.Current && current != own {
		if !strings.HasPrefix(current, "refs/heads/") {
			return nil, fail.New("the sandbox is not on a branch", "put the work on "+shadow.Display(own)+" first")
		}
		source, ref = current, s.Names().Remote(current)
	}
	host, commit := s.Newest(ref)
	if commit == "" && strings.HasPrefix(current, "refs/heads/") && head != s.Repos[0].Base {
		ref = s.Names().Remote(current) // as for a merge, the work is then where the agent stands
		host, commit = s.Newest(ref)
	}
	if commit == "" {
		return nil, fail.New("the sandbox has no commit of its own on "+shadow.Display(source), "commit first")
	}
	target := "refs/heads/" + cmp.Or(request.Target, shadow.Display(source))
	if !hostgit.IsRefName(target) || strings.HasPrefix(request.Target, "refs/") {
		return nil, fail.New(escape.Quote(request.Target)+" is not the name of a branch", "only branches are pushed")
	}
	to, err := findRemote(ctx, d, host, request.Remote)
	if err != nil {
		return nil, err
	}
	u := update{host: host, remote: to, commit: commit, target: target}
	if err := u.compare(ctx, ref, s.Names().Remote(source)); err != nil {
		return nil, err
	}
	if u.others > 0 && !request.Force {
		return nil, fail.New(
			fmt.Sprintf("%s on %s would lose %s that the agent did not make",
				shadow.Display(target), to.name, shadow.Count(u.others, "commit")),
			fmt.Sprintf("have the agent merge %s, after: lazaret-launch sync %s\n"+
				"or, to drop them: lazaret-launch push %[2]s --force", u.tracking()[len("refs/remotes/"):], s.Store.Name))
	}
	plan := &clientkeeper.Push{Remote: to.name, Addresses: to.addresses, Branch: shadow.Display(target), Commit: commit}
	if target != own {
		plan.Warnings = append(plan.Warnings,
			fmt.Sprintf("NOT THE AGENT'S OWN BRANCH: this moves %s on %s.", plan.Branch, to.name))
	}
	if u.dropped > 0 {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("FORCED UPDATE: %s on %s loses %s.",
			plan.Branch, to.name, shadow.Count(u.dropped, "commit")))
	}
	if gitconfig.True(host.Config, "commit.gpgsign") {
		plan.Warnings = append(plan.Warnings, "UNSIGNED: you sign your commits, and the agent's are not signed by you.")
	}
	plan.Steps = u.steps()
	if request.Pull {
		if err := u.addPullRequest(ctx, plan, s.Work.HostBranch, s.Repos[0].Base); err != nil {
			return nil, err
		}
	}
	return plan, u.describe(ctx, d.Home, plan)
}

// update is the move of one branch on a remote.
type update struct {
	host           *hostgit.Repo
	remote         remote
	commit, target string

	last    string // where the remote's branch was when the user's repository last saw it, or ""
	dropped int    // the commits of last that commit lacks
	others  int    // those of them that are not the agent's
}

func (u *update) tracking() string {
	return "refs/remotes/" + u.remote.name + "/" + shadow.Display(u.target)
}

// compare is given the refs that the work arrives on.
func (u *update) compare(ctx context.Context, sources ...string) error {
	refs, err := u.host.ReadRefs(ctx, u.tracking())
	i := slices.IndexFunc(refs, func(ref hostgit.Ref) bool { return ref.Name == u.tracking() })
	if err != nil || i < 0 {
		return err
	}
	u.last = refs[i].ID
	dropped, err := u.host.History(ctx, []string{u.last}, u.commit)
	if u.dropped = len(dropped); err == nil && u.dropped > 0 {
		u.others, err = u.countOthers(ctx, dropped, sources...)
	}
	return err
}

func (u *update) steps() [][]string {
	name := u.remote.name
	git := u.host.Outward(append(u.remote.settings,
		"remote."+name+".mirror=false",
		"remote."+name+".fetch=+"+u.target+":"+u.tracking(), // so that the next push knows of this one
	)...)
	push := append(slices.Clone(git), "push", "--no-verify", "--recurse-submodules=no", "--no-follow-tags")
	if u.dropped > 0 { // the remote refuses if it holds anything but what the user was told would be lost
		push = append(push, "--force-with-lease="+u.target+":"+u.last)
	}
	push = append(push, "--", name, u.commit+":"+u.target)
	if large, _ := os.ReadDir(u.host.LFS()); len(large) == 0 {
		return [][]string{push}
	}
	// The pre-push hook would do this, but no hook runs.
	return [][]string{append(git, "lfs", "push", "--", name, u.commit), push}
}
