package setup

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/workspace/changes"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/protect"
)

// digests holds a hash of each input file, by its path. A symlink counts by its text, as it does for git.
type digests map[string]string

func (d digests) String() string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(d)) {
		_, _ = fmt.Fprintf(sum, "%s\x00%s\x00", name, d[name])
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// add reads one file. budget is how many bytes may still be read.
func (d digests) add(name string, isLink bool, content io.Reader, budget *int64) error {
	sum := sha256.New()
	read, err := io.Copy(sum, io.LimitReader(content, *budget+1))
	*budget -= read
	d[name] = fmt.Sprintf("%t %x", isLink, sum.Sum(nil))
	if *budget < 0 || len(d) > maxInputs {
		return fail.New(fmt.Sprintf("setup_inputs cover more than %d files or %d MiB", maxInputs, maxInputBytes>>20),
			"name only the lock files and scripts that the set-up depends on")
	}
	return err
}

func isPattern(input string) bool { return strings.ContainsAny(input, "*?[") }

// covers reports whether an input names a file, or a directory above it.
func covers(inputs []string, name string) bool {
	for ; name != "."; name = path.Dir(name) {
		for _, input := range inputs {
			if matches, _ := path.Match(input, name); matches || input == name {
				return true
			}
		}
	}
	return slices.Contains(inputs, ".")
}

// readFiles hashes the inputs as they are in a directory that a sandbox may have written.
// skipped lists the directories that the sandbox does not see there.
func readFiles(top string, inputs, skipped []string) (digests, error) {
	dir, err := hostiledir.Open(top)
	if err != nil {
		return nil, err
	}
	defer dir.Release()
	found, budget := digests{}, int64(maxInputBytes)
	var add func(name string) error
	add = func(name string) error {
		info, err := dir.Lstat(name)
		switch {
		case err != nil || path.Base(name) == ".git" || protect.Within(name, skipped...) || !dir.IsDir(path.Dir(name)):
			return nil //nolint:nilerr // an input need not exist
		case info.Mode().Type() == fs.ModeSymlink:
			target, _ := dir.Readlink(name)
			return found.add(name, true, strings.NewReader(target), &budget)
		case info.IsDir():
			entries, err := dir.List(name, maxInputs)
			for i := 0; err == nil && i < len(entries); i++ {
				err = add(path.Join(name, entries[i].Name()))
			}
			return err
		case !info.Mode().IsRegular():
			return nil
		}
		file, _, err := dir.Regular(name)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		return found.add(name, false, file, &budget)
	}
	for _, input := range inputs {
		names := []string{input}
		if isPattern(input) {
			matches, _ := fs.Glob(dir.FS(), input) // a broken pattern is a plain name
			names = append(names, matches...)
		}
		for _, name := range names {
			if err := add(name); err != nil {
				return nil, fmt.Errorf("cannot read setup_inputs: %w", err)
			}
		}
	}
	return found, nil
}

// readCommit hashes the inputs as they are in the user's last commit.
func readCommit(ctx context.Context, repo *hostgit.Repo, inputs []string) (digests, error) {
	found := digests{}
	if len(inputs) == 0 {
		return found, nil
	}
	args := []string{"ls-tree", "-r", "-z", "--full-tree", repo.Head, "--"}
	if !slices.ContainsFunc(inputs, isPattern) {
		args = append(args, inputs...)
	}
	lines, err := repo.Env("GIT_LITERAL_PATHSPECS=1").Fields(ctx, args...)
	if err != nil {
		return nil, err
	}
	var blobs []blob
	for _, line := range lines {
		facts, name, _ := strings.Cut(line, "\t")
		switch fields := strings.Fields(facts); {
		case len(fields) != 3 || !covers(inputs, name):
		case fields[1] == "blob":
			blobs = append(blobs, blob{name: name, id: fields[2], isLink: fields[0] == changes.Symlink})
		default:
			found[name] = fields[2] // a submodule's commit
		}
	}
	return found, found.addBlobs(ctx, repo.Online(), blobs)
}

type blob struct {
	name, id string
	isLink   bool
}

func (d digests) addBlobs(ctx context.Context, git hostgit.Git, blobs []blob) error {
	var ids []string
	for _, b := range blobs {
		ids = append(ids, b.id)
	}
	budget := int64(maxInputBytes)
	err := changes.ReadBlobs(ctx, git, ids, func(i int, _ int64, content io.Reader) error {
		return d.add(blobs[i].name, blobs[i].isLink, content, &budget)
	})
	if err != nil {
		return err
	}
	for _, b := range blobs {
		if _, wasRead := d[b.name]; !wasRead {
			return fmt.Errorf("your repository lacks the content of %s", b.name)
		}
	}
	return nil
}
