package gitconfig

import (
	"path/filepath"
	"regexp"
	"strings"
)

// inert lists what init, clone and everyday use write, and which can start no program and name no file.
// Git gains settings that run commands with most releases, so everything else counts as armed.
const inert = `core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase core.symlinks
	core.precomposeunicode core.autocrlf core.eol core.sparsecheckout core.sparsecheckoutcone index.sparse
	extensions.objectformat extensions.refstorage user.name user.email init.defaultbranch lfs.repositoryformatversion
	branch.merge branch.rebase branch.description remote.fetch remote.tagopt submodule.active
	pull.rebase pull.ff push.default commit.gpgsign gc.auto`

// addresses are inert when their value is a plain URL or the name of a remote.
const addresses = `remote.url remote.pushurl submodule.url branch.remote`

// Disarm splits the config of a repository that a sandbox made into what is harmless on the host, and the rest.
func Disarm(entries []Entry) (kept, armed []Entry) {
	inert, addresses := keySet(inert), keySet(addresses)
	plain := regexp.MustCompile(`^((https?|ssh|git)://\w[\w.@:/~%+-]*|\w[\w.-]*@\w[\w.-]*:[\w./~][\w./~-]*|[\w./][\w./-]*)$`)
	for _, e := range entries {
		if inert.has(e.Key) || addresses.has(e.Key) && plain.MatchString(e.Value) && !strings.Contains(e.Value, "::") {
			kept = append(kept, e)
		} else {
			armed = append(armed, e)
		}
	}
	return kept, armed
}

// commands hold command lines that git runs in the course of everyday work.
const commands = `core.fsmonitor core.editor core.pager core.sshcommand core.askpass sequence.editor pager
	filter.clean filter.smudge filter.process diff.textconv diff.command diff.external merge.driver
	credential.helper gpg.program hook.command interactive.difffilter`

// Named lists the absolute paths that a repository's config makes git read as config, or run.
type Named struct {
	Hooks    []string // directories, which need not exist
	Configs  []string // files, which need not exist
	Programs []string // every word of a command line, so most do not exist
}

// Paths works out Named for the repository whose work tree is top.
func Paths(entries []Entry, top, home string) Named {
	commands := keySet(commands)
	absolute := func(dir, name string) string {
		if rest, ok := strings.CutPrefix(name, "~/"); ok {
			return home + "/" + rest
		} else if filepath.IsAbs(name) {
			return name
		}
		return dir + "/" + name // not cleaned: ".." may follow a symlink
	}
	var named Named
	previous := ""
	for _, e := range entries {
		file := absolute(top, e.File)
		if e.File != "" && file != previous {
			named.Configs, previous = append(named.Configs, file), file
		}
		switch section, _, name := split(e.Key); {
		case e.Value == "":
		case e.Key == "core.hookspath":
			named.Hooks = append(named.Hooks, absolute(top, e.Value))
		case name == "path" && (section == "include" || section == "includeif"):
			named.Configs = append(named.Configs, absolute(file[:strings.LastIndexByte(file, '/')], e.Value))
		case commands.has(e.Key):
			for _, word := range strings.FieldsFunc(e.Value, func(r rune) bool { return strings.ContainsRune(" \t\n\"'!;&|()", r) }) {
				named.Programs = append(named.Programs, absolute(top, word))
			}
		}
	}
	return named
}
