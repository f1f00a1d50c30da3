package layertree

import (
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"strings"
)

// DirectoryMark is the Mark of every directory.
const DirectoryMark = "dir"

// A Snapshot remembers what an image had under a layer, since the image may be deleted before the next one is used.
type Snapshot struct {
	Files  map[string]string `json:"files"`  // path -> a mark that changes with the file
	Tables map[string]string `json:"tables"` // path -> content, of the files that are merged
	Hidden map[string]bool   `json:"hidden"` // files that an update changed while the layer had its own
}

// Mark goes by content where a rebuild rewrites files unchanged. Packages keep their files' times, and /usr is large.
func Mark(n Node) string {
	switch {
	case n.Info.IsDir():
		return DirectoryMark
	case n.Info.Mode()&fs.ModeSymlink != 0:
		target, _ := os.Readlink(n.Path)
		return "-> " + target
	case n.Info.Size() <= maxHashed && !strings.HasPrefix(n.Name, "/usr/"):
		return fmt.Sprintf("%d #%x", n.Info.Size(), crc32.ChecksumIEEE([]byte(n.Text())))
	default:
		return fmt.Sprintf("%d @%d", n.Info.Size(), n.Info.ModTime().Unix())
	}
}
