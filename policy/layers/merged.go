package layers

import "path"

// Form says how the entries of a file are told apart, when a layer's is merged with a new image's.
type Form int

// The forms.
const (
	Unmerged Form = iota
	PackageStatus
	Accounts
	Lines
	Overrides
	Diversions
	Marks
)

const (
	// StatusPath is dpkg's database.
	StatusPath = "/var/lib/dpkg/status"
	// TriggersDir holds one table for each trigger that packages listen to.
	TriggersDir = "/var/lib/dpkg/triggers"
)

// Merged holds the form of each merged file outside TriggersDir.
var Merged = map[string]Form{
	StatusPath: PackageStatus,

	"/etc/passwd": Accounts, "/etc/group": Accounts, "/etc/shadow": Accounts, "/etc/gshadow": Accounts,
	"/etc/shells": Lines, "/etc/ca-certificates.conf": Lines,
	"/var/lib/dpkg/arch": Lines, "/var/lib/dpkg/statoverride": Overrides, "/var/lib/dpkg/diversions": Diversions,
	"/var/lib/apt/extended_states": Marks,
}

// FormOf takes an absolute path.
func FormOf(file string) Form {
	if name := path.Base(file); path.Dir(file) == TriggersDir && name != "Lock" && name != "Unincorp" {
		return Lines
	}
	return Merged[file]
}
