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

// A limiter is a part that enforces a limit. It is asked once the command has ended, before the sandbox is killed.
type limiter interface {
	// limitReached returns the cause, with its hint, if the limit ended the command.
	limitReached() error
}

func causeFrom(err error) ending.Cause {
	if err == nil {
		return ending.Cause{}
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	return ending.Cause{Text: line, Hint: fail.HintOf(err)}
}

// ownFacts gathers what the keeper has seen for itself. interrupted says that the command did not end first.
func (l *lifecycle) ownFacts(status int, err error, interrupted bool) ending.Facts {
	facts := ending.Facts{Status: status, Failure: causeFrom(err), RunDirGone: errors.Is(err, errRunDirGone)}
	if received := ownSignal.Load(); received != nil && (interrupted || status != 0) {
		facts.Signal = unix.SignalName(*received)
	} else {
		facts.Stopped = interrupted && err == nil
	}
	if status != 0 {
		facts.Limit = causeFrom(l.limitReached())
	}
	return facts
}

func (l *lifecycle) limitReached() error {
	for _, m := range l.parts {
		if p, ok := m.part.(limiter); ok {
			return p.limitReached()
		}
	}
	return nil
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
		if isFull(dir) && facts.FullDisk == "" {
			facts.FullDisk = dir
		}
	}
	return facts
}

func isFull(dir string) bool { return limits.DiskIsFull(dir, fullBelow) }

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

// isLoggingOut reads what logind publishes about the user, whose uid is the one that the keeper's 0 stands for.
func isLoggingOut() bool {
	var inside, outside int
	uidMap, _ := os.ReadFile("/proc/self/uid_map")
	if _, err := fmt.Sscan(string(uidMap), &inside, &outside); err != nil {
		return false
	}
	user, _ := os.ReadFile(fmt.Sprintf("/run/systemd/users/%d", outside)) // no logind, no logout
	return strings.Contains(string(user), "\nSTATE=closing\n")
}
