package transfer

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"lazaret/lazaret-launch/internal/transfer/unpack"
)

// offer sends the headers of files, and the content of none but the empty ones.
func offer(t *testing.T, host Host, size int64, names ...string) error {
	var stream bytes.Buffer
	writer := tar.NewWriter(&stream)
	for _, name := range names {
		if err := writer.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: size}); err != nil {
			t.Fatal(err)
		}
	}
	arrival, err := host.Expect("d", ".")
	if err != nil {
		t.Fatal(err)
	}
	defer arrival.Close()
	if err := arrival.Read(&stream); err != nil {
		return err
	}
	return arrival.Keep()
}

func TestACopyOutIsBoundedAndLeavesNoDraft(t *testing.T) {
	top, _ := filepath.EvalSymlinks(t.TempDir())
	t.Chdir(top)
	var said string
	host := Host{WasWritable: func(string) bool { return false }, Tell: func(line string) { said += line }}
	busy, err := host.Expect("other", ".")
	if err != nil {
		t.Fatal(err)
	}
	sh(t, "mkdir -p "+draftPrefix+"killed/draft")
	short := host
	short.Reserve = new(int64(1 << 60))
	for want, err := range map[string]error{
		"unexpected EOF": offer(t, host, 200<<20, "d/fits"),
		"up to 16G":      offer(t, host, 1<<40, "d/sparse"),
		"disk_reserve":   offer(t, short, 200<<20, "d/fits"),
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if left := sh(t, "ls -A"); left != busy.draft {
		t.Errorf("left: %s", left)
	}
	busy.Close()

	names := []string{"d/main.go", "d/.ruff_cache/x"}
	for n := range unpack.MaxNamed {
		names = append(names, fmt.Sprint("d/.flood/", n))
	}
	if err := offer(t, short, 0, append(names, "d/eslint.config.js")...); err != nil || sh(t, "ls -A") != "d" {
		t.Fatal(err, sh(t, "ls -A"))
	}
	if !strings.Contains(said, "d/eslint.config.js  (code") || !strings.Contains(said, "and 1 more") ||
		strings.Contains(said, "main.go") || strings.Contains(said, "ruff") {
		t.Errorf("it said %s", said)
	}
}

func init() {
	runUnpack = func(job unpack.Job, draft *os.File, stream io.Reader) (unpack.Report, error) {
		root, err := os.OpenRoot(fmt.Sprint("/proc/self/fd/", draft.Fd()))
		if err != nil {
			return unpack.Report{}, err
		}
		defer root.Close()
		return unpack.Run(job, root, stream), nil
	}
}
