package syscalls

import (
	"crypto/sha256"
	"fmt"
)

// Digest identifies the table. Generated files carry it, so a test can tell that they are current without libseccomp.
func (f Filter) Digest() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", f)))[:16]
}
