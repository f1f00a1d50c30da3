package stage

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const netnsName = "netns"

// NetNS is the path, for processes started by Start, of the router's network namespace. No gVisor runs in it.
// It has no link to anything until someone gives it one.
func (s *Stage) NetNS() string { return s.netPath }

func (s *Stage) makeNetNS() (err error) {
	s.netns, err = s.NewNetNS(netnsName, func() error {
		// Newer kernels let a receive buffer grow to 32 MiB, and pasta stalls a download once 16 MiB of it are in
		// flight. So the limit is 15 MiB. The first two sizes are the usual ones.
		_ = Sysctl("ipv4/tcp_rmem", "4096 131072 15728640")
		// These errors are how a refusal of UDP arrives, so they get no limit on their rate.
		_ = Sysctl("ipv4/icmp_ratemask", "0")
		_ = Sysctl("ipv6/icmp/ratemask", "\n")
		_ = Sysctl("ipv6/conf/all/forwarding", "1") // the kernel may have no IPv6
		return Sysctl("ipv4/ip_forward", "1")
	})
	return err
}

// NewNetNS makes a network namespace, runs prepare in it, and mounts it on a name of Root.
func (s *Stage) NewNetNS(name string, prepare func() error) (netns *os.File, err error) {
	err = awaitOnSpareThread(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		if netns, err = os.Open("/proc/thread-self/ns/net"); err != nil {
			return err
		}
		return prepare()
	})
	if err := errors.Join(err, s.root.WriteFile(name, nil, 0o600)); err != nil {
		return nil, err
	}
	return netns, s.do(func() error {
		source := fmt.Sprintf("/proc/thread-self/fd/%d", netns.Fd())
		return os.NewSyscallError("mount", unix.Mount(source, s.Path(name), "", unix.MS_BIND, ""))
	})
}

// Sysctl changes a setting of this thread's network namespace.
func Sysctl(name, value string) error { return os.WriteFile("/proc/sys/net/"+name, []byte(value), 0) }

// InNetNS runs job on a thread in the router's network namespace. Sockets that it opens stay there.
func (s *Stage) InNetNS(job func() error) error { return Within(s.netns, job) }

// Within runs job on a thread in a network namespace.
func Within(netns *os.File, job func() error) error {
	return awaitOnSpareThread(func() error {
		if err := unix.Setns(int(netns.Fd()), unix.CLONE_NEWNET); err != nil {
			return os.NewSyscallError("setns", err)
		}
		return job()
	})
}

// JoinNetwork is for the prepare function of StartAfter. It puts the process in the network namespace at path, and
// in a mount namespace of its own, where each host file in covers, if it exists, is replaced by a path on the stage.
func JoinNetwork(path string, covers map[string]string) error {
	netns, err := os.Open(path)
	if err != nil {
		return err
	}
	defer netns.Close()
	err = errors.Join(unix.Unshare(unix.CLONE_NEWNS), unix.Setns(int(netns.Fd()), unix.CLONE_NEWNET))
	for target, source := range covers {
		if _, missing := os.Stat(target); err == nil && missing == nil {
			err = os.NewSyscallError("mount", unix.Mount(source, target, "", unix.MS_BIND, ""))
		}
	}
	return err
}
