// Package crash keeps what a keeper or one of its helpers wrote as it died, for logs to show.
package crash

import (
	"io"
	"os"
	"runtime/debug"
	"sync"
)

const (
	// maxOne bounds what is kept of one process, and maxAll of all helpers of one launch, in bytes.
	maxOne = 16 << 10
	maxAll = 256 << 10
)

var kept struct {
	sync.Mutex
	file *os.File // nil until KeepIn
	size int
}

// KeepIn sends this process's own trace to a new file at path, and from now on those of its helpers.
func KeepIn(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	kept.Lock()
	defer kept.Unlock()
	kept.file = file
	return debug.SetCrashOutput(file, debug.CrashOptions{})
}

// Words is one helper's stderr. They may be hostile, so whoever shows them must escape them.
type Words struct {
	Program string
	text    []byte
}

func (w *Words) Write(untrusted []byte) (int, error) {
	more := untrusted[:min(len(untrusted), maxOne-len(w.text))]
	kept.Lock()
	defer kept.Unlock()
	if kept.file != nil && kept.size < maxAll && len(more) > 0 {
		if len(w.text) == 0 {
			_, _ = io.WriteString(kept.file, "from "+w.Program+":\n")
		}
		_, _ = kept.file.Write(more) // on a full disk the cause is still named
		kept.size += len(more)
	}
	w.text = append(w.text, more...)
	return len(untrusted), nil
}

// String returns the start of what was written. The helper must have ended.
func (w *Words) String() string { return string(w.text) }
