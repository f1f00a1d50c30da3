package hostgit

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
)

const tooLargeHint = "the work holds too many files, or too large a text; have the agent take them out"

// expandsTrees reports whether git will hold every path of a tree in memory. A few tiny trees that repeat one another
// can name billions. A checkout does not count: it writes what the user chose, and its filters may need any amount.
func expandsTrees(args []string) bool {
	return slices.Contains([]string{"diff-tree", "merge-tree", "read-tree"}, args[0]) && !slices.Contains(args, "-u")
}

// limitMemory bounds what a started git allocates, or ends it. The packs that it maps do not count. A lower limit
// stays.
func (g Git) limitMemory(cmd *exec.Cmd) error {
	var limit unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_DATA, &limit)
	if err == nil {
		limit.Cur = min(limit.Cur, g.maxMemory)
		err = unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_DATA, &limit, nil)
	}
	if err != nil {
		_ = cmd.Cancel()
		_ = cmd.Wait()
		return fmt.Errorf("cannot limit its memory: %w", err)
	}
	return nil
}

func ranOutOfMemory(message head) bool {
	return strings.Contains(strings.ToLower(string(message)), "out of memory")
}

// boundedText keeps what is written to it, until that is too much.
type boundedText struct {
	text     strings.Builder
	most     int
	overflow error
}

func (b *boundedText) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > b.most {
		b.overflow = fail.New(fmt.Sprintf("git printed more than %d MiB", b.most>>20), tooLargeHint)
		return 0, b.overflow
	}
	return b.text.Write(p)
}
