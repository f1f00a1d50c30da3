// Package stage holds what a sandbox is made of before Podman sees it: its mounts, its generated files and its
// network namespaces.
//
// All of it lives on one tmpfs in a private mount namespace. So Podman is given only plain paths that no sandbox can
// redirect, no rm -rf on the host can wander into a bind mount, and the kernel removes everything when the last
// process in that namespace ends, however it ends.
package stage

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

// Stage is safe for concurrent use. It lasts as long as the process.
type Stage struct {
	dir     string      // the tmpfs, as processes in the namespace see it; empty to all others
	root    *os.Root    // the same, for every thread
	work    chan func() // run by the one thread that is in the mount namespace
	handle  *os.File    // root, once MountOn has needed a path to it
	netns   *os.File
	netPath string // see NetNS
	mountns *os.File
	table   table
}

// New makes a stage on the empty directory dir. It needs CAP_SYS_ADMIN in the current user namespace.
func New(dir string) (*Stage, error) {
	s := &Stage{dir: dir, netPath: filepath.Join(dir, netnsName), work: make(chan func())}
	onSpareThread(func() {
		for job := range s.work {
			job()
		}
	})
	err := s.do(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
			return os.NewSyscallError("mount", err)
		}
		if err := unix.Mount("lazaret", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=700"); err != nil {
			return os.NewSyscallError("mount", err)
		}
		if s.mountns, err = os.Open("/proc/thread-self/ns/mnt"); err != nil {
			return err
		}
		s.root, err = os.OpenRoot(dir)
		return err
	})
	if err == nil {
		err = errors.Join(s.makeDirs(sharedDir), s.makeNetNS())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make the sandbox's namespaces: %w", err)
	}
	return s, nil
}

// Annex returns a stage for a further container. It has the same namespaces, and files and mounts of its own:
// nothing that s shares is visible there.
func (s *Stage) Annex(name string) (*Stage, error) {
	if err := s.makeDirs(name); err != nil {
		return nil, err
	}
	root, err := s.root.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	annex := &Stage{dir: s.Path(name), root: root, work: s.work, netns: s.netns, netPath: s.netPath, mountns: s.mountns}
	return annex, annex.makeDirs(sharedDir)
}

// onSpareThread runs job on a thread that ends with it, so job may change the thread's namespaces.
func onSpareThread(job func()) {
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			job()
			return
		}
		// The main thread never ends, and /proc/self describes it. Hold it until another thread has the job.
		taken := make(chan struct{})
		onSpareThread(func() { close(taken); job() })
		<-taken
		runtime.UnlockOSThread()
	}()
}

func awaitOnSpareThread(job func() error) error {
	result := make(chan error, 1)
	onSpareThread(func() { result <- job() })
	return <-result
}

func (s *Stage) do(job func() error) error {
	result := make(chan error, 1)
	s.work <- func() { result <- job() }
	return <-result
}

// Start starts cmd in the stage's mount namespace. Its parent thread lasts, so Pdeathsig means the keeper's death.
func (s *Stage) Start(cmd *exec.Cmd) error { return s.do(cmd.Start) }

// StartAfter is Start from a thread that does not last, so that prepare may change it.
func (s *Stage) StartAfter(cmd *exec.Cmd, prepare func() error) error {
	return awaitOnSpareThread(func() error {
		err := errors.Join(unix.Unshare(unix.CLONE_FS), unix.Setns(int(s.mountns.Fd()), unix.CLONE_NEWNS), prepare())
		if err != nil {
			return err
		}
		return cmd.Start()
	})
}

// Path is where a process started by Start finds a name of Root.
func (s *Stage) Path(name string) string { return filepath.Join(s.dir, name) }

// Root is the stage's tmpfs. The sandbox sees only what Share and Add put in it.
func (s *Stage) Root() *os.Root { return s.root }
