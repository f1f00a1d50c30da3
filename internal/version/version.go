// Package version names the release that a binary belongs to.
package version

import (
	"fmt"

	"lazaret/internal/fail"
)

// Version is replaced at link time by make.
var Version = "0.1.0"

// Match refuses a peer binary from another release. Every private channel calls it on its first message.
func Match(peer, theirs string) error {
	if theirs == Version {
		return nil
	}
	return fail.New(fmt.Sprintf("%s is version %s, but this program is version %s", peer, theirs, Version),
		"install all Lazaret binaries from one release, then restart those that are running")
}
