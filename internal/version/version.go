// Package version names the release that a binary belongs to.
package version

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"lazaret/internal/fail"
)

// Version is replaced at link time by make.
var Version = "0.2.0"

// Commit is set at link time by make.
var Commit string

// Programs lists those of a release, in order. They lie in one directory.
var Programs = []string{
	"lazaret-approve", "lazaret-broker", "lazaret-build", "lazaret-console", "lazaret-control", "lazaret-cp",
	"lazaret-doctor", "lazaret-escalate", "lazaret-fit", "lazaret-jail", "lazaret-keeper", "lazaret-launch",
	"lazaret-project", "lazaret-refresh", "lazaret-review", "lazaret-router", "lazaret-step", "lazaret-survey",
	"lazaret-task", "lazaret-unpack", "lazaret-work",
}

// Long is what --version prints after the program's name.
func Long() string {
	commit := cmp.Or(Commit, recordedCommit())
	if commit == "" {
		return Version
	}
	return fmt.Sprintf("%s (%.12s)", Version, commit)
}

// recordedCommit is the one that a plain go install notes.
func recordedCommit() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return ""
}

// Match refuses a peer binary from another release. Every private channel calls it on its first message.
func Match(peer, theirs string) error {
	if theirs == Version {
		return nil
	}
	return fail.New(fmt.Sprintf("%s is version %s, but this program is version %s", peer, theirs, Version),
		"install all Lazaret binaries from one release, then restart those that are running")
}
