package push

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

// describe adds all that the remote is not known to have, which may include commits of the user's.
func (u *update) describe(ctx context.Context, home string, plan *clientkeeper.Push) error {
	known := "--remotes=" + u.remote.name + "/"
	if u.last != "" { // a commit that the remote has elsewhere is still new to this branch
		known = u.last
	}
	fresh, err := u.host.History(ctx, []string{u.commit}, known)
	if err != nil || len(fresh) == 0 && u.dropped == 0 {
		return err
	}
	log, err := u.host.Run(ctx, "rev-list", "--no-commit-header", "--format=%h %<("+strconv.Itoa(maxLine)+",trunc)%s",
		"--max-count="+strconv.Itoa(maxCommits), u.commit, "--not", known)
	if err != nil {
		return err
	}
	plan.Commits = shorten(lines(log), len(fresh), maxCommits)

	git, from := u.host.Online(), u.base(ctx, fresh)
	risks, past, err := changes.Risks(ctx, u.host, home, from, u.commit, fresh)
	if err != nil {
		return err
	}
	risks = append(risks, past.Risky...)
	plan.Risks = shorten(risks, len(risks), maxRisks)
	if from, err = changes.OrEmpty(ctx, git, from); err != nil {
		return err
	}
	stat, err := git.Run(ctx, "diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--no-color",
		"--stat="+strconv.Itoa(statWidth), "--stat-count="+strconv.Itoa(maxFiles), from, u.commit)
	plan.Stat = lines(stat)
	if len(past.Lines) > 0 {
		listed := shorten(lines(strings.Join(past.Lines, "\n")), len(past.Lines), maxFiles)
		plan.Stat = slices.Concat(plan.Stat, []string{changes.PastTitle + ":"}, listed)
	}
	return err
}

// base returns what the commit is compared with: the branch as it was, else the newest ancestor that the remote has.
func (u *update) base(ctx context.Context, fresh hostgit.Graph) string {
	if u.last != "" {
		return u.last
	}
	edge := map[string]bool{}
	for _, parents := range fresh {
		for _, id := range parents {
			if _, isFresh := fresh[id]; !isFresh && len(edge) < maxEdge {
				edge[id] = true
			}
		}
	}
	if len(edge) == 0 {
		return ""
	}
	base, _ := u.host.Line(ctx, append([]string{"merge-base", u.commit}, slices.Sorted(maps.Keys(edge))...)...)
	return base
}

func lines(text string) []string {
	var all []string
	for line := range strings.Lines(text) {
		line = line[:min(len(line), 4*maxLine)]
		all = append(all, strings.ToValidUTF8(strings.TrimSpace(line), "\uFFFD"))
	}
	return all
}

// shorten says how many of total are left out.
func shorten(shown []string, total, most int) []string {
	if total <= most {
		return shown
	}
	return append(shown[:min(len(shown), most)], fmt.Sprintf("and %d more", total-most))
}
