//go:build long

package git

import "testing"

// gVisor holds descriptors for the files that it caches, and there are more files here than any cache has room for.
func TestACheckoutOfAHundredThousandFiles(t *testing.T) {
	d := newDev(t, private)
	d.host(`git init -q; blob=$(echo text | git hash-object -w --stdin)
		seq 100000 199999 | sed -E "s|(.*)(..)$|\1/\2|; s|^|100644 $blob\td|" | git update-index --add --index-info
		git commit -qm Many`)
	d.inside(`clean
		is "$(find d* -type f | xargs cat | wc -l)" 100000
		find d10* d11* -type f | xargs sh -c 'for file; do echo more >>$file; done' sh
		git commit -qam More; clean`)
	d.expectSubject(d.branch, "More")
}
