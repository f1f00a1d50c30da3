package fit

import (
	"crypto/md5"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"strings"

	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/policy/imagemerge"
)

const infoDir = "/var/lib/dpkg/info"

// mergePackages gives dpkg the new image's packages together with the user's.
func (m *move) mergePackages(y *layer) error {
	theirs := y.after.Tables[imagemerge.StatusPath]
	ours, err := y.read(imagemerge.StatusPath)
	if errors.Is(err, fs.ErrNotExist) || theirs == "" || y != m.holder(imagemerge.StatusPath) {
		return nil
	} else if err != nil {
		return err
	}
	outcome := imagemerge.Status(y.before.Tables[imagemerge.StatusPath], ours, theirs)
	info := savedInfo(y)
	for _, p := range outcome.Ahead {
		for _, stem := range stems(p) {
			for _, file := range m.filesOf(y, stem) {
				m.ahead[file] = true
			}
		}
	}
	for _, p := range outcome.Yielded {
		for _, stem := range stems(p) {
			if len(info[stem]) > 0 {
				m.yield(y, p, stem, info[stem])
				delete(info, stem)
			}
		}
	}
	m.Unmet = outcome.Unmet
	return y.replace(imagemerge.StatusPath, outcome.Status)
}

// stems returns the two names under which dpkg may file a package's lists and scripts.
func stems(p imagemerge.Package) []string { return []string{p.Name, p.Name + ":" + p.Architecture} }

// savedInfo lists those files, and the whiteouts of such files, by stem.
func savedInfo(y *layer) map[string][]string {
	byStem := map[string][]string{}
	_ = y.With(infoDir, func(root *os.Root, name string) error {
		if info, err := root.Lstat(name); err != nil || !info.IsDir() {
			return err
		}
		entries, err := fs.ReadDir(root.FS(), name)
		for _, entry := range entries {
			file := strings.TrimPrefix(entry.Name(), layertree.WhiteoutPrefix)
			stem := strings.TrimSuffix(file, path.Ext(entry.Name()))
			byStem[stem] = append(byStem[stem], entry.Name())
		}
		return err
	})
	return byStem
}

func (m *move) filesOf(y *layer, stem string) []string {
	list, _ := y.read(infoDir + "/" + stem + ".list")
	var files []string
	for line := range strings.Lines(list) {
		files = append(files, m.real(strings.TrimSuffix(line, "\n")))
	}
	return files
}

// real follows /bin, /lib and their like into /usr, where a package's files really are.
func (m *move) real(file string) string {
	file = path.Clean("/" + file)
	top, rest, _ := strings.Cut(file[1:], "/")
	if top != "usr" && rest != "" {
		if target, err := os.Readlink(m.root.Child(top).Path); err == nil {
			return path.Join("/", target, rest)
		}
	}
	return file
}

// yield deletes the profile's own copy of a package that the image now supplies. A file that was edited stays.
// The lists come from the sandbox, and can name nothing outside the layers.
func (m *move) yield(y *layer, p imagemerge.Package, stem string, info []string) {
	shipped := map[string]string{}
	maps.Copy(shipped, p.Conffiles)
	sums, _ := y.read(infoDir + "/" + stem + ".md5sums")
	for line := range strings.Lines(sums) {
		if sum, file, ok := strings.Cut(strings.TrimSuffix(line, "\n"), "  "); ok {
			shipped[m.real(file)] = sum
		}
	}
	for _, file := range m.filesOf(y, stem) {
		holder := m.holder(file)
		if holder == nil {
			continue
		}
		_ = holder.With(file, func(root *os.Root, name string) error {
			if _, err := root.Readlink(name); err == nil {
				return root.Remove(name)
			}
			f, err := layertree.Open(root, name)
			if err == nil && digest(f, md5.New()) == shipped[file] {
				err = root.Remove(name)
			}
			return err // what stays is reported by findHidden
		})
	}
	// dpkg's own files go last, so that an interrupted run still has the lists.
	for _, name := range info {
		_ = y.With(infoDir+"/"+name, (*os.Root).Remove)
	}
}
