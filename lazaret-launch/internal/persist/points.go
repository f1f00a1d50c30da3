package persist

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/policy/layers"
	"lazaret/policy/subpath"
)

// A mountPoint is a file or directory that the runtime makes in a layer, only to mount something on it.
// So is the link that init makes from the host's path of the project.
type mountPoint struct{ layer, path string }

// mountPoints returns the names of the records of each.
func (p Profile) mountPoints() map[mountPoint][]string {
	points := map[mountPoint][]string{}
	for _, record := range p.records(pointSuffix) {
		file, err := os.Readlink(p.record(record + pointSuffix))
		if fields := strings.SplitN(record, ".", 3); err == nil && len(fields) == 3 {
			point := mountPoint{layer: fields[2], path: file}
			points[point] = append(points[point], record)
		}
	}
	return points
}

// ExpectMounts notes the mount points that the runtime is about to make in the layers for these targets. They are
// removed when no running sandbox has a mount there.
func (l *Lease) ExpectMounts(targets []string) error {
	l.expectOwnMounts(targets)
	targets = slices.DeleteFunc(slices.Clone(targets), func(target string) bool {
		// The points of the sandbox's own directories stay: on a full disk they could not be made again.
		stays := slices.Contains(l.request.OwnDirs, target) || slices.Contains(l.databases, target)
		return holder(l.layers, path.Dir(target)) == nil || slices.Contains(transient, target) || stays
	})
	if len(targets) == 0 {
		return nil
	}
	leave, err := l.profile.enter()
	if err != nil {
		return err
	}
	defer leave()
	known, needed := l.profile.mountPoints(), map[mountPoint]bool{}
	for _, target := range targets {
		y := holder(l.layers, path.Dir(target))
		for file := target; file != y.dir; file = path.Dir(file) {
			point := mountPoint{layer: y.name, path: file}
			if len(known[point]) == 0 && !y.lacks(file, l.image) {
				break
			}
			needed[point] = true
		}
	}
	for number, point := range slices.Collect(maps.Keys(needed)) {
		record := l.request.ID + "." + strconv.Itoa(number) + "." + point.layer + pointSuffix
		// On a full disk, it is better to start and leave it behind.
		_ = os.Symlink(point.path, l.profile.record(record))
	}
	return nil
}

// lacks is also true of an empty file that is not the image's: the first release left those, and noted none.
func (y *layer) lacks(file string, image layertree.Node) bool {
	var info fs.FileInfo
	err := y.through(file, func(root *os.Root, name string) (err error) {
		info, err = root.Lstat(name)
		return err
	})
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return info.Mode().IsRegular() && info.Size() == 0 && !image.Find(file).Exists()
}

// removeMountPoints removes those that only ended sandboxes needed, unless something has been put into them.
func (p Profile) removeMountPoints(running users) {
	points := p.mountPoints()
	deepestFirst := func(a, b mountPoint) int { return strings.Compare(b.path, a.path) }
	ended := func(record string) bool {
		id, _, _ := strings.Cut(record, ".")
		return !running.has(id)
	}
	for _, point := range slices.SortedFunc(maps.Keys(points), deepestFirst) {
		stale := slices.DeleteFunc(slices.Clone(points[point]), func(record string) bool { return !ended(record) })
		if len(stale) == len(points[point]) && !p.layerNamed(point.layer).removeIfEmpty(point.path) {
			continue
		}
		for _, record := range stale {
			_ = os.Remove(p.record(record + pointSuffix))
		}
	}
}

// removeIfEmpty returns false if the layer is neither mounted here nor at rest, so that it must be tried again.
func (y *layer) removeIfEmpty(file string) bool {
	reach := y.with
	if y.mounted() {
		reach = y.through
	} else if y.driver() != layers.Auto {
		return false
	}
	_ = reach(file, removePoint)
	return true
}

func removePoint(root *os.Root, name string) error {
	info, err := root.Lstat(name)
	link, _ := root.Readlink(name)
	if err == nil && info.IsDir() && onlyOpaque(root, name) {
		return root.RemoveAll(name)
	}
	if err == nil && (info.IsDir() || info.Mode().IsRegular() && info.Size() == 0 || link == plan.Workspace) {
		err = root.Remove(name) // fails for a directory that holds something
	}
	return err
}

// onlyOpaque is true of a directory that fuse-overlayfs has made, and that is empty to a sandbox.
func onlyOpaque(root *os.Root, name string) bool {
	entries, err := fs.ReadDir(root.FS(), name)
	isOther := func(entry fs.DirEntry) bool {
		return entry.Name() != layertree.OpaqueName && entry.Name() != layertree.OpaqueWhiteout
	}
	return err == nil && !slices.ContainsFunc(entries, isOther)
}

// expectOwnMounts is ExpectMounts for the sandbox's own layer.
func (l *Lease) expectOwnMounts(targets []string) {
	if l.stack.all == nil {
		return
	}
	var points []string
	for _, target := range targets {
		if !subpath.Within(target, l.stack.dirs...) || slices.Contains(l.request.OwnDirs, target) && !l.request.Whole {
			continue
		}
		for file := target; !slices.Contains(l.stack.dirs, file); file = path.Dir(file) {
			if l.stack.all.with(file, exists) != nil {
				points = append(points, file)
			}
		}
	}
	slices.Sort(points)
	// On a full disk, it is better to start and leave them behind.
	_ = os.WriteFile(l.stack.all.record(pointSuffix), []byte(strings.Join(points, "\x00")), 0o600)
}

// removeOwnPoints is for when no sandbox has the layer.
func (y *layer) removeOwnPoints() {
	points, _ := os.ReadFile(y.record(pointSuffix)) // none, unless it has run
	for _, point := range slices.Backward(strings.Split(string(points), "\x00")) {
		if point != "" {
			_ = y.with(point, removePoint)
		}
	}
	y.dropTransient()
	_ = os.Remove(y.record(pointSuffix))
}
