package persist

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/lazaret-launch/internal/persist/fit"
	"lazaret/lazaret-launch/internal/persist/layertree"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// grow fills dir with a random tree. With marks, it has every form in which fuse-overlayfs records a deletion.
func grow(t *testing.T, random *rand.Rand, dir string, depth int, marks bool) {
	for _, name := range []string{"a", "b", "c"} {
		at, mark := filepath.Join(dir, name), filepath.Join(dir, layertree.WhiteoutPrefix+name)
		switch kind := random.IntN(9); {
		case kind < 4 && depth > 0:
			must(t, os.Mkdir(at, 0o755))
			grow(t, random, at, depth-1, marks)
			switch {
			case !marks:
			case kind == 0:
				must(t, os.WriteFile(at+"/"+layertree.OpaqueName, nil, 0o600), unix.Mknod(at+"/"+layertree.OpaqueWhiteout, unix.S_IFCHR, 0))
			case kind == 1 && random.IntN(2) == 0:
				must(t, unix.Setxattr(at, "user.fuseoverlayfs.opaque", []byte("y"), 0))
			case kind == 1:
				must(t, os.WriteFile(mark, nil, 0o600))
			}
		case kind < 6, kind < 8 && !marks:
			must(t, os.WriteFile(at, fmt.Append(nil, random.Int()), 0o644))
		case kind == 6:
			must(t, unix.Mknod(at, unix.S_IFCHR, 0))
		case kind == 7:
			must(t, os.WriteFile(mark, nil, 0o600))
		}
	}
}

// asFuseShows lists the files of a layer over an image.
func asFuseShows(t *testing.T, upper, lower string) (files []string) {
	must(t, layertree.Node{Dirs: []string{upper, lower}}.Walk(func(n layertree.Node) { files = append(files, n.Name+"="+n.Text()) }))
	return files
}

// asKernelShows is a model of the kernel's overlay, which knows no marks but its own. Either directory may be "".
func asKernelShows(upper, lower, name string) (files []string) {
	if layertree.IsSet(upper, layertree.KernelOpaque) {
		lower = ""
	}
	var names []string
	for _, dir := range []string{upper, lower} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	for _, child := range slices.Compact(names) {
		var shown os.FileInfo
		var dirs [2]string
		text := ""
		for i, dir := range []string{upper, lower} {
			info, err := os.Lstat(filepath.Join(dir, child))
			if dir == "" || err != nil {
				continue
			}
			if shown == nil {
				shown, text = info, layertree.Node{Path: filepath.Join(dir, child), Info: info}.Text()
			}
			if info.IsDir() && shown.IsDir() {
				dirs[i] = filepath.Join(dir, child)
			}
		}
		if !layertree.IsWhiteout(shown) || lower == "" { // where nothing is merged, the kernel lists whiteouts too
			files = append(files, name+"/"+child+"="+text)
			files = append(files, asKernelShows(dirs[0], dirs[1], name+"/"+child)...)
		}
	}
	return files
}

var errInterrupted = errors.New("interrupted")

// convertUpTo makes at most limit steps.
func convertUpTo(t *testing.T, upper, lower string, limit int) error {
	root, err := os.OpenRoot(upper)
	must(t, err)
	defer root.Close()
	c := conversion{fromFuse: true}
	must(t, c.plan(root, ".", layertree.Node{Dirs: []string{lower}}))
	for _, steps := range [][]step{c.additions, c.removals} {
		for i, s := range steps {
			steps[i].do = func(root *os.Root, name string) error {
				if limit--; limit < 0 {
					return errInterrupted
				}
				return s.do(root, name)
			}
		}
	}
	return c.run(root, func() error { return nil })
}

func TestAConversionSurvivesAnInterruptionAtEveryStep(t *testing.T) {
	interruptions, needed := 0, 0
	for seed := range uint64(25) {
		lower := t.TempDir()
		grow(t, rand.New(rand.NewPCG(seed, 1)), lower, 2, false)
		for limit, done := 0, false; !done; limit++ {
			upper := t.TempDir()
			grow(t, rand.New(rand.NewPCG(seed, 2)), upper, 2, true)
			want := asFuseShows(t, upper, lower)
			if limit == 0 && !slices.Equal(asKernelShows(upper, lower, ""), want) {
				needed++
			}
			err := convertUpTo(t, upper, lower, limit)
			if done = err == nil; !done && !errors.Is(err, errInterrupted) {
				t.Fatal(err)
			}
			if got := asFuseShows(t, upper, lower); !slices.Equal(got, want) {
				t.Fatalf("seed %d: after %d steps, fuse-overlayfs shows\n%q, not\n%q", seed, limit, got, want)
			}
			must(t, convertUpTo(t, upper, lower, 1000))
			if got := asKernelShows(upper, lower, ""); !slices.Equal(got, want) {
				t.Fatalf("seed %d: resumed after %d steps, the kernel shows\n%q, not\n%q", seed, limit, got, want)
			}
			interruptions++
		}
	}
	if interruptions < 100 || needed < 15 {
		t.Errorf("too little was tried: %d interruptions, and %d layers that needed converting", interruptions, needed)
	}
}

func TestOnlyWhatFuseWroteIsTakenForAMark(t *testing.T) {
	p := newProfile(t)
	y := p.layer("", "/usr")
	must(t, y.prepare(layertree.Node{Dirs: []string{tree(t, t.TempDir(), map[string]string{"usr/gone": "x", "usr/kept": "x"})}}))
	tree(t, y.changes(), map[string]string{".wh.gone": "", ".wh.data": "not empty", ".wh...": ""})
	must(t, y.convert("one"))
	// Under the kernel's overlay such a name means nothing, as when an image's layer is unpacked there.
	tree(t, y.changes(), map[string]string{".wh.kept": ""})
	must(t, y.convert("one"), y.convert("two"))
	const want = "/.wh.data=not empty /.wh.kept= /kept=x"
	if got := strings.Join(asKernelShows(y.changes(), y.lower.Dirs[0], ""), " "); got != want {
		t.Errorf("got %s", got)
	}

	must(t, y.unmarkConverted(), y.convert("two"))
	if got := strings.Join(asKernelShows(y.changes(), y.lower.Dirs[0], ""), " "); got != "/.wh.data=not empty" {
		t.Errorf("after fuse-overlayfs has had it: %s", got)
	}
}

func TestATooDeepLayerIsLeftAsItIs(t *testing.T) {
	y := newProfile(t).layer("", "/data")
	must(t, y.prepare(layertree.Node{}))
	tree(t, y.changes(), map[string]string{".wh.x": "", path.Join(strings.Repeat("d/", maxDepth+2), "f"): ""})
	if err := y.convert("one"); err == nil || len(y.convertedMarks()) > 0 {
		t.Errorf("%v, with the marks %q", err, y.convertedMarks())
	}
	if _, err := os.Lstat(y.changes() + "/.wh.x"); err != nil {
		t.Error(err)
	}
}

func TestTheKernelIsNotGivenAnImageThatItWouldMisread(t *testing.T) {
	plain := tree(t, t.TempDir(), map[string]string{"a/b": ""})
	must(t, unix.Mknod(plain+"/gone", unix.S_IFCHR, 0), unix.Setxattr(plain+"/a", layertree.KernelOpaque, []byte("y"), 0))
	byAttribute := tree(t, t.TempDir(), map[string]string{"a/b": ""})
	must(t, unix.Setxattr(byAttribute+"/a", "user.fuseoverlayfs.opaque", []byte("y"), 0))
	byName := tree(t, t.TempDir(), map[string]string{"a/.wh.b": ""})
	for dir, want := range map[string]bool{plain: true, byAttribute: false, byName: false} {
		if got := kernelCanRead(layertree.Node{Dirs: []string{dir, plain}}); got != want {
			t.Errorf("%s: got %v", dir, got)
		}
	}
}

func newProfile(t *testing.T) Profile {
	data := t.TempDir()
	p := Profile{DataRoot: data, Name: "box", Dir: data + "/box", Merger: fit.Merge}
	must(t, os.MkdirAll(p.record(""), 0o700))
	return p
}
