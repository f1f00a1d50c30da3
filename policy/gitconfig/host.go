package gitconfig

import (
	"regexp"
	"strings"
)

// inert lists what init, clone and everyday use write, and which can start no program and name no file.
// Git gains settings that run commands with most releases, so everything else counts as armed.
const inert = `core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase core.symlinks
	core.precomposeunicode core.autocrlf core.eol core.sparsecheckout core.sparsecheckoutcone index.sparse
	extensions.objectformat extensions.refstorage extensions.worktreeconfig extensions.relativeworktrees
	user.name user.email init.defaultbranch lfs.repositoryformatversion branch.merge branch.rebase branch.description
	remote.fetch remote.tagopt remote.promisor remote.partialclonefilter submodule.active
	pull.rebase pull.ff push.default commit.gpgsign gc.auto gc.autodetach maintenance.auto core.longpaths advice`

// addresses are inert when their value is a plain URL or the name of a remote.
const addresses = `remote.url remote.pushurl submodule.url branch.remote extensions.partialclone`

// plainAddress matches a URL of git's own transports, user@host:path, a path, or the name of a remote.
const plainAddress = `^((https?|ssh|git)://\w[\w.@:/~%+-]*|file:///[\w./-]*|` +
	`\w[\w.-]*@\w[\w.-]*:[\w./~][\w./~-]*|[\w./][\w./-]*)$`

// Disarm splits the config of a repository that a sandbox made into what is harmless on the host, and the rest.
func Disarm(entries []Entry) (kept, armed []Entry) {
	inert, addresses := keySet(inert), keySet(addresses)
	pattern := regexp.MustCompile(plainAddress)
	isPlain := func(address string) bool { return pattern.MatchString(address) && !strings.Contains(address, "::") }
	for _, e := range entries {
		section, subsection, _ := split(e.Key)
		// Git takes the name of a remote that has no URL for its address.
		oddRemote := section == "remote" && !isPlain(subsection)
		harmless := inert.has(e.Key) || addresses.has(e.Key) && isPlain(e.Value)
		if harmless && !oddRemote {
			kept = append(kept, e)
		} else {
			armed = append(armed, e)
		}
	}
	return kept, armed
}
