package faults

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"lazaret/tests/lab"
)

// The storage root and the state directory lie on a disk of their own, in MiB.
const (
	disk     = "~/disk"
	diskSize = 256
)

type fault struct {
	name   string
	strike func(w *world, launcher *lab.Process) bool
}

var faults = []fault{
	{"launcher", func(_ *world, launcher *lab.Process) bool {
		return launcher.Running() && launcher.Cmd.Process.Kill() == nil
	}},
	{"keeper", killing(func(p lab.Proc) bool { return program(p) == "lazaret-keeper" })},
	{"work", killing(named("lazaret-work"))},
	{"broker", killing(named("lazaret-broker"))},
	{"approver", killing(named("lazaret-approve"))},
	{"router", killing(named("lazaret-router"))},
	{"fuse-overlayfs", killing(named("fuse-overlayfs"))},
	{"link", killing(named("slirp4netns", "pasta", "pasta.avx2"))},
	{"sandbox", killing(named("runsc-sandbox"))},
	{"gofer", killing(named("runsc-gofer"))},
	{"full disk", fillDisk},
	{"run directory wiped", func(w *world, _ *lab.Process) bool { return wipe(w.Runtime + "/lazaret") }},
	{"reboot", reboot},
}

func program(p lab.Proc) string { return filepath.Base(p.Args[0]) }

func named(names ...string) func(lab.Proc) bool {
	return func(p lab.Proc) bool { return slices.Contains(names, program(p)) }
}

// killing looks only within the lab, where every process descends from this test.
func killing(match func(lab.Proc) bool) func(*world, *lab.Process) bool {
	return func(*world, *lab.Process) bool {
		for _, p := range lab.Processes() {
			if match(p) && syscall.Kill(p.PID, syscall.SIGKILL) == nil {
				return true
			}
		}
		return false
	}
}

func wipe(path string) bool {
	_, err := os.Lstat(path)
	return err == nil && os.RemoveAll(path) == nil
}

func fillDisk(w *world, _ *lab.Process) bool {
	var stat syscall.Statfs_t
	filler, err := os.Create(w.Path(disk + "/filler"))
	if err != nil || os.Remove(filler.Name()) != nil || syscall.Statfs(w.Path(disk), &stat) != nil {
		w.T.Fatal("cannot fill the disk:", err)
	}
	w.filler = filler
	err = syscall.Fallocate(int(filler.Fd()), 0, 0, int64(stat.Bavail)*stat.Bsize)
	return err == nil || stat.Type != unix.TMPFS_MAGIC && errors.Is(err, syscall.ENOSPC) // ext4 keeps what it could take
}

// reboot ends every process of the user's, and empties each directory that would have been in memory.
func reboot(w *world, _ *lab.Process) bool {
	w.Reboot()
	w.approver = nil
	return true
}
