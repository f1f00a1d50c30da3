package review

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/policy/attributes"
	"lazaret/policy/gitconfig"
)

// result is what a merge would do. diff shows it, the risk check reads it, and merge applies it.
type result struct {
	selection Selection
	chosen    shadow.Item
	spans     []span   // all that is shown: the top, then the submodules that it moves
	moves     []span   // those of them that the merge checks out
	stay      []string // submodules that it leaves where they are

	start   string     // the last commit that HEAD can simply move forward to
	joins   []joinStep // the merge commits after that
	refusal error      // why there is no merge; spans then hold the agent's changes since it branched
}

// joinStep is a merge commit that is not yet made.
type joinStep struct {
	tree string
	tip  shadow.Item
}

// newResult runs nothing of the user's or the sandbox's, and reads no file of the work tree.
// git says where new objects go.
func (r *Review) newResult(
	ctx context.Context, git hostgit.Git, items []shadow.Item, selection Selection,
) (*result, error) {
	chosen, err := r.choose(items, selection.Branch)
	res := &result{selection: selection, chosen: chosen}
	if err != nil || chosen.ID == "" || chosen.Absorbed ||
		chosen.Repo.Host.Contains(ctx, chosen.Repo.Host.Head, chosen.ID) {
		return res, err
	}
	tips := r.tips(ctx, items, chosen)
	from := chosen.Repo.Host.Head
	to, err := r.combine(ctx, git, res, tips)
	if res.refusal != nil {
		from, to = r.forkPoint(ctx, chosen), chosen.ID
	} else if err != nil {
		return nil, err
	}
	if len(selection.Only) > 0 {
		if to, err = r.narrow(ctx, git, chosen.Repo, selection, from, to); err != nil {
			return nil, err
		}
	}
	if err := r.addSpans(ctx, res, chosen.Repo, git, from, to, true); err != nil {
		return nil, err
	}
	res.spans[0].tips, res.spans[0].squashed = nil, len(selection.Only) > 0
	for _, tip := range tips {
		res.spans[0].tips = append(res.spans[0].tips, tip.ID)
	}
	return res, nil
}

// tips returns what is to be merged. The agent's tip is diverted when the user commits to its branch, and those
// commits then belong to the work too.
func (r *Review) tips(ctx context.Context, items []shadow.Item, chosen shadow.Item) []shadow.Item {
	names, host := r.Latest.Names(), chosen.Repo.Host
	own := findItem(items, chosen.Repo, names.Branch())
	if chosen.Ref != names.Remote(names.Branch()) || own.Unmerged == 0 || own.ID == chosen.Repo.Branch ||
		host.Contains(ctx, chosen.ID, own.ID) || host.Contains(ctx, host.Head, own.ID) {
		return []shadow.Item{chosen}
	}
	return []shadow.Item{own, chosen}
}

// combine returns the commit or tree that merging each tip in turn leads to.
func (r *Review) combine(ctx context.Context, git hostgit.Git, res *result, tips []shadow.Item) (string, error) {
	host := res.chosen.Repo.Host
	res.start = host.Head
	var err error
	for _, tip := range tips {
		if len(res.joins) == 0 && (res.start == "" || host.Contains(ctx, tip.ID, res.start)) {
			if res.start, err = host.Line(ctx, "rev-parse", "--verify", tip.ID+"^{commit}"); err != nil {
				return "", err
			}
			continue
		}
		sofar, err := res.commit(ctx, asLazaret(git), unsigned)
		if err != nil {
			return "", err
		}
		tree, err := r.mergeTree(ctx, git, res, sofar, tip)
		if err != nil || res.refusal != nil {
			return "", err
		}
		res.joins = append(res.joins, joinStep{tree, tip})
	}
	if len(res.joins) > 0 {
		return res.joins[len(res.joins)-1].tree, nil
	}
	return res.start, nil
}

// commit makes the merge commits, and returns what HEAD is to become.
func (res *result) commit(ctx context.Context, git hostgit.Git, flags ...string) (id string, err error) {
	id = res.start
	for _, join := range res.joins {
		message := "Merge branch '" + shadow.Display(join.tip.Ref) + "'"
		if id, err = commitTree(ctx, git, message, join.tree, []string{id, join.tip.ID}, flags...); err != nil {
			return "", err
		}
	}
	return id, nil
}

// mergeTree gives git a work tree that holds only the attributes of the user's last commit.
func (r *Review) mergeTree(
	ctx context.Context, git hostgit.Git, res *result, ours string, tip shadow.Item,
) (string, error) {
	dir, err := os.MkdirTemp(r.scratch, "attributes-")
	if err != nil {
		return "", err
	}
	if err := r.writeAttributes(ctx, tip.Repo, dir); err != nil {
		return "", err
	}
	git = git.In(dir).WithoutPrograms(tip.Repo.Host.Config)
	fields, err := git.Fields(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, tip.ID)
	byHand := "merge by hand, once you have read `lazaret-launch diff " + r.Name + "`: git merge " +
		escape.ShellWord(shadow.Display(tip.Ref))
	switch {
	case err == nil && len(fields) > 0:
		return fields[0], nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case hostgit.No(err) && len(fields) > 1 && !slices.ContainsFunc(fields[1:], res.selection.covers):
		return fields[0], nil // the conflicts are all in what is left out
	case hostgit.No(err) && len(fields) > 0:
		res.refusal = fail.New("your commits and the agent's conflict in:\n"+list(fields[1:])+driverNote(tip.Repo.Host),
			r.followUp(tip.Repo.Host)+byHand)
	case err != nil && strings.Contains(err.Error(), "usage:"):
		res.refusal = fail.New("your branch has moved on, and this merge needs git 2.38 or newer", byHand)
	default:
		res.refusal = fail.Hint(fmt.Errorf("git cannot merge the two: %w", err), byHand)
	}
	return "", nil
}

func (r *Review) committedAttributes(ctx context.Context, repo *shadow.Repo) (map[string]string, error) {
	tree, err := r.headTree(ctx, repo)
	if err != nil {
		return nil, err
	}
	return tree.Texts(ctx, repo.Host.Online(), attributes.File)
}

func (r *Review) writeAttributes(ctx context.Context, repo *shadow.Repo, top string) error {
	tree, err := r.headTree(ctx, repo)
	if err != nil {
		return err
	}
	return tree.WriteAttributes(ctx, repo.Host.Online(), top)
}

func driverNote(host *hostgit.Repo) string {
	if slices.ContainsFunc(host.Config, func(e gitconfig.Entry) bool {
		return strings.HasPrefix(e.Key, "merge.") && strings.HasSuffix(e.Key, ".driver")
	}) {
		return "\n(Lazaret runs no merge driver, so a file that needs one counts as a conflict)"
	}
	return ""
}

// followUp says how to have the agent resolve a conflict. A task always has a private checkout.
func (r *Review) followUp(host *hostgit.Repo) string {
	if r.Latest.Mode != shadow.Checkout {
		return ""
	}
	users := shadow.Display(cmp.Or(host.Branch, host.Head))
	task := escape.ShellWord("Merge " + users + ", resolve the conflicts, and commit")
	ask := fmt.Sprintf("lazaret-launch %s --task %s --name %s", r.store.Profile, task, r.Name)
	if r.Running {
		ask = "lazaret-launch send " + r.Name + " " + task + "    # or, once it has ended: " + ask
	}
	return "have the agent resolve it:\nlazaret-launch sync " + r.Name + "\n" + ask + "\nor "
}

// forkPoint is where the agent branched, or the later commit that it now shares with the user's HEAD.
func (r *Review) forkPoint(ctx context.Context, item shadow.Item) string {
	host := item.Repo.Host
	if shared, err := host.Line(ctx, "merge-base", host.Head, item.ID); err == nil {
		return shared
	}
	return item.Repo.Base
}

// addSpans adds the span between two commits, and those of the submodules that it moves.
// A submodule is checked out with its parent if it can simply move forward.
func (r *Review) addSpans(
	ctx context.Context, res *result, repo *shadow.Repo, git hostgit.Git, from, to string, moves bool,
) error {
	whole, err := newSpan(ctx, repo, git, from, to)
	if err != nil {
		return err
	}
	whole.tips = []string{whole.to}
	res.spans = append(res.spans, whole)
	if moves {
		res.moves = append(res.moves, whole)
	}
	for _, c := range whole.changes {
		if c.New.Mode != changes.Gitlink {
			continue
		}
		module := submodule(r.Latest, repo, c.Path)
		from, isThere := c.Old.ID, module != nil && module.Host.Head == c.New.ID
		follows := moves && module != nil && !isThere && idle(module.Host) == nil &&
			module.Host.Contains(ctx, c.New.ID, module.Host.Head)
		if follows {
			from = module.Host.Head
		} else if moves && !isThere {
			res.stay = append(res.stay, filepath.Join(repo.Path, c.Path))
		}
		if module == nil || !module.Host.Has(ctx, from) || !module.Host.Has(ctx, c.New.ID) {
			continue
		}
		if err := r.addSpans(ctx, res, module, readOnly(module.Host), from, c.New.ID, follows); err != nil {
			return err
		}
	}
	return nil
}

// readOnly has no index, so git finds no .gitattributes by which to leave a file's changes out.
func readOnly(host *hostgit.Repo) hostgit.Git {
	return host.Online().Index(filepath.Join(host.GitDir, "lazaret-no-index"))
}
