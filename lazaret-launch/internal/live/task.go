package live

import (
	"golang.org/x/sys/unix"

	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/pidfd"
)

// StopTask tells the runner of a task, if it has one, to end its sandbox and to start nothing more.
// wait returns when it has.
func StopTask(folder outcome.Folder) (wait func()) {
	runnerOf := func() int {
		if record, _ := folder.Read(); record.Job.IsActive() {
			return record.Job.Runner
		}
		return 0
	}
	pid := runnerOf()
	runner, err := pidfd.Open(pid)
	if err != nil {
		return func() {}
	}
	defer runner.Close()
	if runnerOf() == pid { // else the id may be another process's by now
		runner.Signal(StopSignal)
	}
	return func() { _, _ = folder.Await() }
}

// StopSignal tells a lazaret-task that the user has stopped its task. It then starts nothing more.
const StopSignal = unix.SIGUSR1
