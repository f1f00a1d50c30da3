package persist

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"lazaret/internal/atomicfile"
	"lazaret/lazaret-launch/internal/persist/clone"
	"lazaret/policy/layers"
	"lazaret/policy/subpath"
)

// A frozen layer is the profile's layers as they were at one time, in one tree, and fitted to one image. It is what
// lies beneath a sandbox's own layer, and it never changes.
//
// Its files are second names of the profile's, so it takes no space. Before a sandbox writes the profile's layers
// again, they therefore get files of their own.
//
//	.layers/<profile>/<key>.frozen/root/     the tree
//	.layers/<profile>/<key>.frozen/sources   a []source
type frozen struct {
	profile Profile
	key     string
}

// draftKey names a frozen layer that is being made or deleted, under the profile's lock.
const draftKey = "draft"

// A source is one of the profile's layers, in the state that was frozen.
type source struct {
	Layer   string `json:"layer"`
	Inode   uint64 `json:"inode"`
	Changed int64  `json:"changed"` // its directory's time, so that touch takes in a change made by hand
	Written int64  `json:"written"` // see writtenSuffix
	InUse   bool   `json:"in_use"`  // a sandbox was writing it, so it was copied
}

func (y *layer) source() source {
	s := source{Layer: y.name, InUse: y.driver() != layers.Auto}
	if info, err := os.Lstat(y.changes()); err == nil {
		stat, _ := info.Sys().(*syscall.Stat_t)
		s.Inode, s.Changed = stat.Ino, info.ModTime().UnixNano()
	}
	if info, err := os.Lstat(y.record(writtenSuffix)); err == nil {
		s.Written = info.ModTime().UnixNano()
	}
	return s
}

// touch says that the layer may have changed.
func (y *layer) touch() error {
	if err := os.WriteFile(y.record(writtenSuffix), nil, 0o600); err != nil {
		return err
	}
	return os.Chtimes(y.record(writtenSuffix), time.Now(), time.Now())
}

// Touch has later sandboxes see what was changed on the host in the profile's layers.
func (p Profile) Touch() error {
	errs := []error{os.MkdirAll(p.record(""), 0o700)}
	for _, y := range p.savedLayers() {
		errs = append(errs, y.touch())
	}
	return errors.Join(errs...)
}

func (p Profile) savedLayers() []*layer {
	var saved []*layer
	entries, _ := os.ReadDir(p.Dir) // no directory, no layers
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), "_changes"); ok && entry.IsDir() {
			saved = append(saved, p.layerNamed(name))
		}
	}
	return saved
}

// beneath lists the layers that lie beneath the own layer of r, the topmost first. Besides the profile's, those are
// the ones that its project or its image was given while sandboxes still wrote them.
func (p Profile) beneath(r Request) []*layer {
	owners := []string{"", nameTag(r.Image)}
	if r.ProjectScope {
		owners = []string{r.ProjectKey}
	} else if r.ProjectImage {
		owners = append(owners, r.ProjectKey)
	}
	saved := slices.DeleteFunc(p.savedLayers(), func(y *layer) bool {
		isListed := slices.ContainsFunc(r.Dirs, func(dir string) bool {
			return subpath.Within(y.dir, dir) || subpath.Within(dir, y.dir)
		})
		return !slices.Contains(owners, y.owner) || !isListed
	})
	slices.SortFunc(saved, func(a, b *layer) int {
		if a.owner != b.owner {
			return slices.Index(owners, b.owner) - slices.Index(owners, a.owner)
		}
		return strings.Compare(b.dir, a.dir)
	})
	return saved
}

// Edition changes whenever what the profile puts beneath the own layer of r may have. It needs no namespace.
func (p Profile) Edition(r Request) string {
	var facts []source
	for _, y := range p.beneath(r) {
		facts = append(facts, source{Layer: y.name, Written: y.source().Written})
	}
	if len(facts) == 0 {
		return ""
	}
	return hashOf(facts, "")
}

func hashOf(sources []source, more string) string {
	text, _ := json.Marshal(sources) // plain data
	sum := sha256.Sum256(append(text, more...))
	return fmt.Sprintf("%x", sum[:12])
}

func (f frozen) dir() string  { return f.profile.record(f.key + frozenSuffix) }
func (f frozen) root() string { return filepath.Join(f.dir(), "root") }

func (f frozen) sources() (sources []source) {
	text, _ := os.ReadFile(filepath.Join(f.dir(), "sources")) // without it, it is outdated
	_ = json.Unmarshal(text, &sources)
	return sources
}

// freeze returns the frozen layer for the lease, and makes it if need be. It has no key if the profile saved nothing.
func (l *Lease) freeze(ctx context.Context, others users) (frozen, error) {
	p, r := l.profile, l.request
	saved := p.beneath(r)
	l.tellOfScope(len(saved) > 0)
	var sources []source
	for _, y := range saved {
		if len(others.of(y)) == 0 {
			if err := y.unmount(); err != nil {
				return frozen{}, err
			}
		}
		sources = append(sources, y.source())
	}
	if len(saved) == 0 {
		return frozen{}, nil
	}
	f := frozen{p, hashOf(sources, imageID(r.Image))}
	if os.Chtimes(f.dir(), time.Now(), time.Now()) == nil {
		return f, nil
	}
	draft := frozen{p, draftKey}
	p.dropFrozen(others, frozen.isOutdated)
	if err := l.fill(ctx, draft, saved); err != nil {
		return f, fmt.Errorf("cannot prepare what the profile has saved: %w",
			errors.Join(err, os.RemoveAll(draft.dir())))
	}
	text, err := json.Marshal(sources)
	if err == nil {
		err = os.WriteFile(filepath.Join(draft.dir(), "sources"), text, 0o600)
	}
	if err != nil {
		return f, err
	}
	return f, os.Rename(draft.dir(), f.dir())
}

func (l *Lease) fill(ctx context.Context, f frozen, saved []*layer) error {
	id := imageID(l.request.Image)
	all := wholeLayer(f.dir(), l.image, hidingInProfile,
		"to change or delete them: lazaret-launch edit "+l.profile.Name)
	if err := all.makeDirs(); err != nil {
		return err
	}
	var copied []*layer
	isForeign := l.isForeign(saved)
	for _, y := range saved {
		dir := y.dir
		if isForeign && y.owner == "" && isPackaged(dir) {
			dir = localDir
			if y.with(dir, isDirectory) != nil {
				continue
			}
		}
		if err := y.copyInto(ctx, all, dir); err != nil {
			return err
		}
		copied = append(copied, y)
	}
	restoreTemplates(all)
	if slices.ContainsFunc(copied, func(y *layer) bool { return y.imageID() != id }) {
		if err := all.saveSnapshot(joinSnapshots(copied), ""); err != nil {
			return err
		}
		notes, err := update(l.profile.Merger, []*layer{all}, l.image, id)
		if err != nil {
			return err
		}
		l.Notes = append(l.Notes, notes...)
	}
	return all.convertWhereKernelReads(id)
}

// copyInto adds what the layer has beneath dir to a layer of the whole root, behind what that has already.
func (y *layer) copyInto(ctx context.Context, all *layer, dir string) error {
	target, err := all.makePath(dir)
	if err != nil {
		return err
	}
	name, _ := subpath.Relative(dir, y.dir)
	if y.driver() == layers.Auto {
		return clone.Tree(ctx, filepath.Join(y.changes(), name), target, clone.Link)
	}
	if err := clone.Tree(ctx, filepath.Join(y.changes(), name), target, clone.Copy); err != nil {
		return err
	}
	return atomicfile.FlushDisk(target)
}
