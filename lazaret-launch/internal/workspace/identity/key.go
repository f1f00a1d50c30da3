package identity

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"strings"
)

// pathKey names a project in storage: a readable stem, then a hash of the whole path. Stored work is found by it,
// so it must never change.
func pathKey(root string) string {
	const stemLength, hashBytes = 24, 8
	stem := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, filepath.Base(root))
	sum := sha256.Sum256([]byte(root))
	return stem[:min(len(stem), stemLength)] + "-" + hex.EncodeToString(sum[:hashBytes])
}
