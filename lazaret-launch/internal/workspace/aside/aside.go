// Package aside is the repository's part of a discard and of a restore. A discarded sandbox's refs go, and what they
// named is held under refs/lazaret-discarded/<id>/, so that no gc takes it while the sandbox can be restored.
package aside

import (
	"context"
	"slices"
	"strings"
	"time"

	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/stored/shelf"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/identity"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/lazaret-launch/internal/workspace/userside"
)

const holders = "refs/lazaret-discarded/"

// Shelf returns a shelf that moves refs too.
func Shelf(d dirs.Dirs, tell func(line string)) shelf.Shelf {
	s := shelf.Shelf{StateDir: d.State, Tell: tell}
	s.MoveRefs = func(ctx context.Context, sandbox shelf.Discarded, way shelf.Way) error {
		hosts, err := hostsOf(ctx, d, sandbox)
		for _, host := range hosts {
			m := mover{host: host, id: sandbox.ID, names: shadow.Namespace(sandbox.Namespace)}
			m.refs = slices.DeleteFunc(slices.Clone(sandbox.Refs), func(ref shelf.Ref) bool {
				return ref.Submodule != submodule(host)
			})
			if err := m.move(ctx, way, s); err != nil {
				return err
			}
		}
		return err
	}
	return s
}

// hostsOf returns none for a project that has gone. What it holds there expires with a later discard.
func hostsOf(ctx context.Context, d dirs.Dirs, sandbox shelf.Discarded) ([]*hostgit.Repo, error) {
	for _, project := range identity.All(sandbox.DataRoot) {
		if project.Key == sandbox.RefsKey && !project.Gone() {
			return userside.Hosts(ctx, d, project.Root)
		}
	}
	return nil, nil
}

// submodule is a repository's name in a record: "" for the top, else its path after a slash.
func submodule(host *hostgit.Repo) string { return strings.TrimSuffix("/"+host.Subdir, "/") }

// Refs lists the refs that go with a store, and describes those that stay: the agent's branch if the user has made it
// theirs, and with keepUnmerged all that holds unmerged work.
func Refs(
	ctx context.Context, store *shadow.Store, hosts []*hostgit.Repo, keepUnmerged bool,
) (going []shelf.Ref, staying []string, err error) {
	names := store.Namespace()
	for _, host := range hosts {
		refs, err := host.ReadRefs(ctx, names.All()...)
		if err != nil {
			return nil, nil, err
		}
		for _, ref := range refs {
			label := (&shadow.Part{Path: host.Subdir}).Label() + shadow.Display(ref.Name)
			switch {
			case keepUnmerged && store.IsUnmerged(ctx, host, ref):
				staying = append(staying, label+" stays in your repository, since it is unmerged")
			case store.IsUsersBranch(ctx, host, ref):
				staying = append(staying, label+" stays, since it is checked out or has commits of yours")
			default:
				for _, id := range values(ctx, host, names, ref) {
					going = append(going, shelf.Ref{Submodule: submodule(host), Name: ref.Name, ID: id})
				}
			}
		}
	}
	return going, staying, nil
}

// values ends with the ref's own. What the agent has deleted is held only by the reflog of one ref.
func values(ctx context.Context, host *hostgit.Repo, names shadow.Namespace, ref hostgit.Ref) []string {
	ids := []string{ref.ID}
	if ref.Name == names.Own("dropped") {
		log, _ := host.Run(ctx, "rev-list", "--walk-reflogs", ref.Name, "--") // git may have expired it
		ids = slices.Compact(append(ids, strings.Fields(log)...))
		slices.Reverse(ids)
	}
	return ids
}

// mover moves one sandbox's refs in one repository.
type mover struct {
	host  *hostgit.Repo
	id    string
	names shadow.Namespace
	refs  []shelf.Ref
}

func (m mover) move(ctx context.Context, way shelf.Way, s shelf.Shelf) error {
	current := map[string]string{}
	for _, ref := range m.host.Refs {
		current[ref.Name] = ref.ID
	}
	if way == shelf.Aside {
		return m.host.Update(ctx, "discard", m.aside(current)...)
	}
	if way == shelf.Back {
		if err := m.back(ctx, current); err != nil {
			return err
		}
	}
	var released []hostgit.Change
	for name, value := range current {
		rest, isHolder := strings.CutPrefix(name, holders)
		if id, _, _ := strings.Cut(rest, "/"); isHolder && (id == m.id || s.IsForgotten(id, time.Now())) {
			released = append(released, hostgit.Change{Ref: name, Old: value})
		}
	}
	return m.host.Update(ctx, string(way), released...)
}

// aside leaves a ref that has been moved since it was listed.
func (m mover) aside(current map[string]string) []hostgit.Change {
	var changes []hostgit.Change
	for _, ref := range m.refs {
		if holder := holders + m.id + "/" + ref.ID; current[holder] == "" {
			changes = append(changes, hostgit.Change{Ref: holder, New: ref.ID})
			current[holder] = ref.ID
		}
		if current[ref.Name] == ref.ID {
			changes = append(changes, hostgit.Change{Ref: ref.Name, Old: ref.ID})
			delete(current, ref.Name)
		}
	}
	return changes
}

// back moves no ref that is there. A commit whose name has been taken becomes earlier work.
func (m mover) back(ctx context.Context, current map[string]string) error {
	var turns [][]hostgit.Change
	made, kept, all := map[string]string{}, map[string]string{}, map[string]string{}
	for i, ref := range m.refs {
		keptName := m.names.Own("kept/" + hostgit.Short(ref.ID))
		isLast := i+1 == len(m.refs) || m.refs[i+1].Name != ref.Name
		switch now := current[ref.Name]; {
		case current[holders+m.id+"/"+ref.ID] == "": // it was never taken, or is back already
			continue
		case now == "":
			turns = append(turns, []hostgit.Change{{Ref: ref.Name, Old: made[ref.Name], New: ref.ID}})
			made[ref.Name] = ref.ID
		case now != ref.ID && isLast:
			kept[keptName] = ref.ID
		}
		if m.names.HoldsWork(ref.Name) {
			all[keptName] = ref.ID
		}
	}
	if m.host.Logged().UpdateInTurn(ctx, "restore", turns) != nil { // as beside a new branch called "lazaret"
		kept = all
	}
	return m.host.Force(ctx, kept)
}
