package stage

import (
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	netnsName   = "netns"
	dialTimeout = 5 * time.Second
)

// NetNS is the path, for processes started by Start, of the network namespace that sandbox and sidecar share.
// It has no link to anything until someone gives it one.
func (s *Stage) NetNS() string { return s.netPath }

func (s *Stage) makeNetNS() error {
	made := make(chan error, 1)
	onSpareThread(func() {
		err := os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWNET))
		if err == nil {
			s.netns, err = os.Open("/proc/thread-self/ns/net")
			tuneNetNS()
		}
		made <- err
	})
	if err := <-made; err != nil {
		return err
	}
	if err := s.root.WriteFile(netnsName, nil, 0o600); err != nil {
		return err
	}
	return s.do(func() error {
		source := fmt.Sprintf("/proc/thread-self/fd/%d", s.netns.Fd())
		return os.NewSyscallError("mount", unix.Mount(source, s.NetNS(), "", unix.MS_BIND, ""))
	})
}

// tuneNetNS changes the settings of this thread's network namespace. None is a protection, so none may stop a launch.
func tuneNetNS() {
	// Root inside holds no capability on the host, and would be refused port 80.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	// Newer kernels let a receive buffer grow to 32 MiB, and pasta stalls a download once 16 MiB of it are in flight.
	// So the limit is 15 MiB. The first two sizes are the usual ones.
	_ = os.WriteFile("/proc/sys/net/ipv4/tcp_rmem", []byte("4096 131072 15728640"), 0)
}

// InNetNS runs job on a thread in the sandbox's network namespace. Sockets that it opens stay there.
func (s *Stage) InNetNS(job func() error) error {
	done := make(chan error, 1)
	onSpareThread(func() {
		err := os.NewSyscallError("setns", unix.Setns(int(s.netns.Fd()), unix.CLONE_NEWNET))
		if err == nil {
			err = job()
		}
		done <- err
	})
	return <-done
}

// Dial opens a TCP connection from inside the network namespace. address must be numeric.
func (s *Stage) Dial(address string) (conn net.Conn, err error) {
	err = s.InNetNS(func() error {
		conn, err = net.DialTimeout("tcp", address, dialTimeout)
		return err
	})
	return conn, err
}
