// Package ending decides what to call the end of a sandbox. One event, such as a shutdown, breaks many parts at once,
// and the user is told of the event rather than of the part that noticed first.
package ending

// Killed is the status of a command that SIGKILL ended.
const Killed = 128 + 9

// Cause is one plain line, and what to do about it. The zero Cause says that the command ended by itself.
type Cause struct {
	Text, Hint string
	// Outside says that the machine did it, so that what the sandbox's parts said as they died is noise.
	Outside bool
}

// Facts is what a keeper knows when its sandbox ends.
type Facts struct {
	Status  int
	Stopped bool   // the user asked for it
	Signal  string // the signal that the keeper itself received, if any
	Limit   Cause  // the limit that was reached, if any
	Failure Cause  // what broke, if anything

	ShuttingDown bool
	LoggedOut    bool   // the user's last session is closing
	RunDirGone   bool   // as a logout leaves it
	FullDisk     string // a directory of the sandbox's whose disk has no room
}

// Undisturbed reports whether there is nothing to explain, so that the machine need not be asked.
func (f Facts) Undisturbed() bool {
	return f.Status == 0 && !f.Stopped && !f.interrupted() && f.Limit == Cause{}
}

func (f Facts) interrupted() bool { return f.Signal != "" || f.Failure != Cause{} || f.RunDirGone }

// EndedFromOutside includes a command that died of a signal, which may have reached gVisor before the keeper.
func (f Facts) EndedFromOutside() bool { return f.interrupted() || !f.Stopped && f.Status > 128 }

const (
	goOn   = "its work is kept: launch it again by the same name"
	linger = "to let sandboxes outlive a logout, run: loginctl enable-linger"
)

// Of names the cause.
func Of(f Facts) Cause {
	switch {
	case f.Undisturbed():
		return Cause{}
	case f.Limit != Cause{}:
		return Cause{Text: f.Limit.Text, Hint: f.Limit.Hint, Outside: true}
	case f.ShuttingDown && f.EndedFromOutside():
		return Cause{Text: "the machine shut down", Hint: goOn, Outside: true}
	case f.LoggedOut && (f.Signal != "" || f.RunDirGone): // a sandbox that outlives a logout can still fail
		return Cause{Text: "you logged out", Hint: linger, Outside: true}
	case f.RunDirGone:
		return Cause{Text: "its run directory was removed, as a logout does", Hint: linger, Outside: true}
	case f.Signal != "":
		return Cause{Text: "killed: its keeper received " + f.Signal, Hint: goOn, Outside: true}
	case f.Stopped && f.Failure == Cause{}:
		return Stopped()
	case f.FullDisk != "":
		return Cause{Text: "the disk is full: no room in " + f.FullDisk, Hint: "make room; " + goOn}
	case f.Failure != Cause{}:
		return f.Failure
	case f.Status == Killed:
		return Cause{Text: "its command was killed"}
	}
	return Cause{}
}

// Stopped is the cause when the user asked for the end.
func Stopped() Cause { return Cause{Text: "stopped"} }

// Forced is the cause when stop had to kill the keeper.
func Forced() Cause {
	return Cause{Text: "stopped by force, since its keeper did not answer", Hint: goOn}
}

// OfLostKeeper names the cause when a keeper died without a word.
func OfLostKeeper(sameBoot, sameRunDir bool) Cause {
	switch {
	case !sameBoot:
		return Cause{Text: "the machine went down and was rebooted", Hint: goOn}
	case !sameRunDir:
		return Cause{Text: "killed by a logout or a reboot", Hint: goOn}
	}
	return Cause{Text: "its keeper was killed", Hint: goOn}
}

// Crashed is the cause when a keeper has left a trace.
func Crashed() Cause {
	return Cause{Text: "its keeper crashed", Hint: "logs has the trace, which is worth reporting; " + goOn}
}
