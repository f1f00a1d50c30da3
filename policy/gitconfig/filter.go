package gitconfig

import (
	"regexp"
	"slices"
	"strings"
)

// personal is all that enters from the user's and the system's files: identity, and what decides how files and
// history are treated.
const personal = `user.name user.email author committer init.defaultbranch
	core.autocrlf core.eol core.safecrlf core.whitespace core.quotepath core.commentchar core.ignorecase
	pull.rebase pull.ff push.default merge.conflictstyle merge.ff rerere.enabled
	rebase.autosquash rebase.autostash rebase.updaterefs diff.algorithm diff.renames`

// withheld is left out of the repository's own files: credentials and where to find them, programs and paths that
// exist only on the host, and what describes the host's git directory rather than the private one.
const withheld = `credential http https sendemail imap gpg include includeif safe maintenance pager hook trace2
	user.signingkey commit.gpgsign tag.gpgsign tag.forcesignannotated push.gpgsign commit.template
	core.askpass core.sshcommand core.gitproxy core.editor core.pager core.hookspath core.fsmonitor core.excludesfile
	core.attributesfile core.alternaterefscommand sequence.editor interactive.difffilter diff.external
	remote.proxy lfs.storage core.worktree core.bare core.sharedrepository`

// ForSandbox returns the config of a private git directory, given all that git reads in the user's repository.
func ForSandbox(entries []Entry) []Entry {
	personal, withheld := keySet(personal), keySet(withheld)
	secrets := newScrubber()
	var kept []Entry
	hostOnly := HostOnlyFilters(entries)
	for _, e := range entries {
		if ofDriver(e.Key, hostOnly) || needlessExtension(e.Key) {
			continue
		}
		own := e.Scope == "local" || e.Scope == "worktree"
		if own && !withheld.has(e.Key) || personal.has(e.Key) || strings.HasPrefix(e.Key, "filter.lfs.") {
			if clean, ok := secrets.scrub(e); ok {
				kept = append(kept, clean)
			}
		}
	}
	return append(kept, tuning(entries)...)
}

func tuning(entries []Entry) []Entry {
	tuned := []Entry{
		{Key: "core.bare", Value: "false"},
		// Setting up tracking writes the config, which would fail `git checkout -b x origin/x`.
		{Key: "branch.autosetupmerge", Value: "false"},
		// Inode numbers and owners differ inside. Compared, they would make git read every file again.
		{Key: "core.checkstat", Value: "minimal"},
		// Under gVisor, threads and processes cost more than they save, and so does every directory that is read.
		{Key: "core.preloadindex", Value: "false"},
		{Key: "index.threads", Value: "1"},
		{Key: "core.untrackedcache", Value: "true"},
		{Key: "maintenance.auto", Value: "false"},
		{Key: "gc.auto", Value: "0"},
	}
	return slices.DeleteFunc(tuned, func(e Entry) bool {
		return e.Key == "core.untrackedcache" && False(entries, e.Key) // the file system may be unfit for it
	})
}

// WithoutLogin returns a remote's address in a form that may be shown and logged.
func WithoutLogin(url string) string { return newScrubber().url(url) }

// scrubber is made on demand, so that binaries which never filter do not pay for compiling it.
type scrubber struct{ name, value, login, query *regexp.Regexp }

func newScrubber() scrubber {
	return scrubber{
		name: regexp.MustCompile(`token|secret|passw|pass$|pwd|credential|auth($|[^o])|authoriz|cookie|header|key$`),
		value: regexp.MustCompile(`(?i)authorization\s*:|bearer\s|extraheader|` +
			`(token|secret|password|passwd|api[-_]?key)\s*[=:]|` +
			`\b(gh[pousr]_|github_pat_|glpat-)\w`),
		login: regexp.MustCompile(`([A-Za-z][A-Za-z0-9+.-]*)://(\S*)@`),
		query: regexp.MustCompile(`(://[^\s?#]*)[?#]\S*`),
	}
}

// scrub takes logins and query strings out of URLs. It refuses an entry that holds a secret in any other way.
func (s scrubber) scrub(e Entry) (Entry, bool) {
	section, subsection, name := split(e.Key)
	if section != "alias" && s.name.MatchString(name) || s.url(subsection) != subsection ||
		s.value.MatchString(subsection) {
		return e, false
	}
	e.Value = s.url(e.Value)
	return e, !s.value.MatchString(e.Value)
}

// url cuts up to the last "@", since people paste passwords that hold "/" or "@". An ssh account name is no secret.
func (s scrubber) url(text string) string {
	text = s.login.ReplaceAllStringFunc(text, func(match string) string {
		scheme, login, _ := strings.Cut(match, "://")
		if strings.Contains(scheme, "ssh") && !strings.Contains(login, ":") {
			return match
		}
		return scheme + "://"
	})
	return s.query.ReplaceAllString(text, "$1")
}
