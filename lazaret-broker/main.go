// Command lazaret-broker stands between one sandbox and the approver.
//
// It trusts the keeper that starts it, and nothing that arrives on the escalation socket. It holds that socket, the
// sandbox's certificate authority, and one channel each to the keeper and the approver. Before it reads a byte from
// the sandbox it gives up, for good, the ability to open a file, make a socket or start a program.
//
// Whoever takes it over can send requests in its own sandbox's name, read their results, and add refusals to the audit
// log at a bounded rate. The sandbox could do all of that already: the approver decides everything again.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0
package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime/debug"

	"lazaret/internal/bpf/brokerbpf"
	"lazaret/internal/confine"
	"lazaret/internal/fail"
	"lazaret/internal/pki"
	"lazaret/internal/proto/brokerkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/version"
)

const (
	program = "lazaret-broker"
	usage   = `Usage: lazaret-broker [--help | --version]

Checks one sandbox's requests for host commands and passes them to lazaret-approve.
lazaret-launch starts one for each sandbox; there is no need to run it yourself.
`
)

func main() {
	if len(os.Args) > 1 {
		switch os.Args[1] {
		case "--help", "-h":
			fmt.Print(usage)
		case "--version":
			fmt.Println(program, version.Long())
		default:
			fmt.Fprint(os.Stderr, usage)
			os.Exit(fail.ExitUsage)
		}
		return
	}
	channel, err := wire.FromFile[brokerkeeper.FromKeeper, brokerkeeper.ToKeeper](
		os.NewFile(brokerkeeper.KeeperFD, "keeper"),
		brokerkeeper.MaxFrame,
	)
	if err != nil {
		fail.Print(os.Stderr, program,
			fail.New("this program is started by lazaret-launch, not by hand", "run: lazaret-launch shell"))
		os.Exit(fail.ExitUsage)
	}
	if err := run(channel); err != nil {
		_ = channel.Send(brokerkeeper.ToKeeper{
			Failed: &brokerkeeper.Failure{Cause: err.Error(), Hint: fail.HintOf(err)},
		})
		os.Exit(fail.ExitLazaret)
	}
}

// run returns nil when the keeper closes its channel.
func run(channel *brokerkeeper.Keeper) error {
	first, err := channel.Recv()
	if err != nil || first.Setup == nil {
		return errors.Join(errors.New("the keeper sent no set-up"), err)
	}
	setup := *first.Setup
	if err := version.Match("lazaret-launch", setup.Version); err != nil {
		return err
	}
	listener, err := inheritedListener()
	if err != nil {
		return err
	}
	s := &server{profile: setup.Profile, uid: uint32(os.Getuid()), keeper: newKeeper(channel)}
	debug.SetMemoryLimit(softMemory)
	if err := confine.Self(confine.Policy{Filter: brokerbpf.Broker, Memory: hardMemory}); err != nil {
		return err
	}
	authority, err := pki.New(setup.Profile, setup.SandboxID)
	if err != nil {
		return err
	}
	if err := s.keeper.supply(authority, setup.Lifetime); err != nil {
		return err
	}
	go s.serve(listener, authority.ServerConfig())
	return s.keeper.obey()
}

func inheritedListener() (*net.UnixListener, error) {
	file := os.NewFile(brokerkeeper.ListenerFD, "listener")
	defer wire.CloseAll(file)
	listener, err := net.FileListener(file)
	if unixListener, ok := listener.(*net.UnixListener); ok {
		return unixListener, nil
	}
	return nil, errors.Join(errors.New("the keeper passed no Unix listener"), err)
}
