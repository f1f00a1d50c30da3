package keeper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/runtime/limits"
	"lazaret/policy/ending"
)

// ownSignal is one that came to the keeper itself, and so not from the user's terminal or verbs. It counts even if
// gVisor died first, since a logout signals both at once.
var ownSignal atomic.Pointer[unix.Signal]

// errRunDirGone ends a sandbox that nobody could stop any more.
var errRunDirGone = errors.New("its run directory was removed")

func causeFrom(err error) ending.Cause {
	if err == nil {
		return ending.Cause{}
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	return ending.Cause{Text: line, Hint: fail.HintOf(err)}
}

// ownFacts gathers what the keeper has seen for itself. interrupted says that the command did not end first.
func ownFacts(status int, err, limit error, interrupted bool) ending.Facts {
	facts := ending.Facts{
		Status: status, Failure: causeFrom(err), Limit: causeFrom(limit), RunDirGone: errors.Is(err, errRunDirGone),
	}
	if received := ownSignal.Load(); received != nil && (interrupted || status != 0) {
		facts.Signal = unix.SignalName(*received)
	} else {
		facts.Stopped = interrupted && err == nil
	}
	return facts
}

// askMachine adds what the machine says. gVisor must not have been killed yet, which would free its scratch file.
func (l launch) askMachine(facts ending.Facts) ending.Facts {
	if facts.Undisturbed() {
		return facts
	}
	if _, err := os.Stat(manifest.Dir(l.dirs.Run, l.id)); errors.Is(err, os.ErrNotExist) {
		facts.RunDirGone = true
	}
	if facts.EndedFromOutside() {
		facts.ShuttingDown, facts.LoggedOut = isShuttingDown(), isLoggingOut()
	}
	for _, dir := range writableDirs(l.plan) {
		if facts.FullDisk == "" && limits.DiskIsFull(dir, fullBelow) {
			facts.FullDisk = dir
		}
	}
	return facts
}

// isShuttingDown uses busctl, because systemctl takes uid 0 of a user namespace for the machine's root.
func isShuttingDown() bool {
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), askMachineTimeout)
	defer cancel()
	state, _ := exec.CommandContext(ctx, "busctl", "get-property", "org.freedesktop.systemd1",
		"/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager", "SystemState").Output()
	return strings.Contains(string(state), `"stopping"`)
}

// isLoggingOut reads what logind publishes about the user.
func isLoggingOut() bool {
	user, _ := os.ReadFile(fmt.Sprintf("/run/systemd/users/%d", limits.HostUID())) // no logind, no logout
	return strings.Contains(string(user), "\nSTATE=closing\n")
}
