package prepared

import (
	_ "embed"
	"path"
	"strings"
)

//go:embed rm.sh
var removerScript string

// Remover returns an rm that empties these directories of the workspace, which are mounted, instead of failing at them.
func Remover(workspace string, mounts []string) []byte {
	var words []string
	for _, name := range mounts {
		words = append(words, "'"+strings.ReplaceAll(path.Join(workspace, name), "'", `'\''`)+"'")
	}
	return []byte(strings.Replace(removerScript, "@MOUNTS@", strings.Join(words, " "), 1))
}
