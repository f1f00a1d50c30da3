//go:build guest

package logins

import (
	"testing"

	"lazaret/tests/guest"
)

// makeImage imports a few of the guest's own programs, since there is no registry to pull from.
const makeImage = `podman image exists localhost/tiny && exit
	tree=$(mktemp -d); cd $tree
	mkdir -p usr/{bin,lib,lib64,share/old} etc root tmp var; ln -s usr/bin usr/lib usr/lib64 .
	echo lower >usr/share/old/file; echo lower >usr/share/deleted
	programs=$(echo /usr/bin/{sh,cat,ls,mkdir,rm,sleep,tail})
	cp --parents --dereference $programs $(ldd $programs | grep -o '/lib[^ ]*' | sort -u) .
	tar -c . | podman import --quiet - localhost/tiny`

func TestBothKindsOfOverlay(t *testing.T) {
	guest.Dev.Expect(t, 0, makeImage)
	p := guest.NewProject(t, guest.Dev, `profiles.tiny = { image = "localhost/tiny", persistent_dirs = ["/usr"], scope = "profile" }`)
	const mounted = `podman unshare grep -F "$(dirname $PWD)/data" /proc/self/mounts | cut -d' ' -f3`

	// The hog is the sandbox that starts the daemon, and its neighbour must outlive it.
	p.Expect(0, `export LAZARET_OVERLAY=fuse
		lz tiny -d --name first --memory 200M -- sh -c 'until [ -e go ]; do sleep 1; done; tail /dev/zero'
		lz tiny -d --name second -- sleep infinity
		`+mounted, "fuse.fuse-overlayfs")
	p.Expect(125, "touch go; lz wait first")
	p.ExpectCause("first", "out of memory")
	p.Expect(0, `lz exec second -- sh -ec 'cd /usr/share; rm -r deleted old; mkdir old; echo by-fuse >old/new'; lz stop second`)

	p.Expect(0, `export LAZARET_OVERLAY=kernel
		lz tiny -d --name third -- sleep infinity
		lz exec third -- sh -ec 'cd /usr/share; echo sees $(ls . old) $(cat old/new); echo by-kernel >old/new'
		`+mounted+` | grep -x overlay; lz stop third`, "sees .: old old: new by-fuse")
	p.Expect(0, `LAZARET_OVERLAY=fuse lz tiny -- sh -ec 'cd /usr/share; echo sees $(ls . old) $(cat old/new)'`,
		"sees .: old old: new by-kernel")
}
