// Command lazaret-step is the first process of each RUN of a build. It makes the step's mounts, and runs the
// command, or carries out a COPY that Podman would get wrong.
//
// It runs inside gVisor, as the step's root. It holds nothing that a Dockerfile could not ask for, so its loss costs
// nothing: it is no boundary, and is here so that the host need not interpret an image's files.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"lazaret/internal/systemstore"
	"lazaret/internal/version"
	"lazaret/lazaret-launch/internal/buildstep"
)

// The arguments are a buildstep.User and the words of the RUN.
func main() {
	if len(os.Args) == 2 && os.Args[1] == "--version" {
		fmt.Println("lazaret-step", version.Long())
		return
	}
	status, err := 0, errors.New("only a build runs this program")
	if len(os.Args) > 2 && os.Getpid() == 1 {
		status, err = runStep(os.Args[1], os.Args[2:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "lazaret-step:", err)
		status = 127
	}
	os.Exit(status)
}

func runStep(owner string, words []string) (int, error) {
	var user buildstep.User
	step, command, err := buildstep.Read(words)
	if err = errors.Join(err, json.Unmarshal([]byte(owner), &user)); err != nil {
		return 0, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	var mounts mounts
	defer mounts.undo()
	if err := mounts.add(step.Mounts); err != nil {
		return 0, err
	}
	if step.Copy != nil {
		uncover()
		return 0, copyAll(*step.Copy)
	}
	if len(command) == 0 {
		return 0, nil
	}
	systemstore.Add()
	defer systemstore.Remove()
	if step.Script != "" {
		if err := os.WriteFile(buildstep.ScriptPath, []byte(step.Script), 0o755); err != nil {
			return 0, err
		}
	}
	if step.Setcap {
		if err := passOverSetcap(); err != nil {
			return 0, err
		}
	}
	for stream := range 3 { // as under runc, so that the user can open /dev/stdout
		_ = unix.Fchown(stream, int(user.UID), int(user.GID))
	}
	// The right to mount is for this process alone.
	_, _, errno := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, unix.CAP_SYS_ADMIN, 0)
	if errno != 0 {
		return 0, fmt.Errorf("cannot drop a capability: %w", errno)
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "HOME="+cmp.Or(os.Getenv("HOME"), homeOf(user.UID)))
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Credential: &syscall.Credential{Uid: user.UID, Gid: user.GID, Groups: user.Groups},
	}
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("failed to load %s: %w", command[0], err)
	}
	status, err := await(cmd.Process.Pid)
	_ = unix.Kill(-1, unix.SIGKILL) // there is usually nobody left
	return status, err
}

// await returns the status of one child. Meanwhile it reaps orphans, as a first process must.
func await(child int) (int, error) {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, err
		case pid == child && status.Signaled():
			return 128 + int(status.Signal()), nil
		case pid == child:
			return status.ExitStatus(), nil
		}
	}
}
