package survey

// initSubmodules fetches those that the checkout lacks, and moves no other: in place, they are the user's own.
// A set-up has no key for SSH, and GitHub gives a public repository to anyone over HTTPS.
const initSubmodules = `git submodule status | sed -n 's/^-[^ ]* //p' | xargs -rd '\n' ` +
	`git -c url.https://github.com/.insteadOf=git@github.com: submodule update --init --recursive --`

// submodules lets the set-up go on without one that is private, since the tests may not need it.
func submodules(f folder) stack {
	if !f.has(".gitmodules") {
		return stack{}
	}
	return stack{marker: ".gitmodules", setup: warm(initSubmodules)}
}
