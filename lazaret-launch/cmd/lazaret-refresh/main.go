// Lazaret-refresh passes one agent's request for new tokens on to its vendor, stores them, and answers with stand-ins.
// It is a process of its own so that it outlives a sandbox, router or keeper that is killed meanwhile: the old refresh
// token may work only once.
//
// It trusts the keeper's order. It parses the sandbox's request and the vendor's answer, each a small JSON object or
// form. It holds one profile's tokens. Landlock leaves it the directory of logins and the resolver's files, so whoever
// takes it over gains the stored logins and the host's network.
package main

import (
	"os/signal"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"

	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/login/refresh"
	"lazaret/lazaret-launch/internal/login/store"
	"lazaret/lazaret-launch/internal/proto/keeperrefresh"
)

func main() { helper.Main(keeperrefresh.Program, serve) }

func serve([]string) error {
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM) // each of its waits has a limit
	keeper, err := helper.Channel[keeperrefresh.Order, keeperrefresh.Answer](keeperrefresh.MaxOrder)
	if err != nil {
		return err
	}
	order, err := keeper.Recv()
	if err != nil {
		return err
	}
	err = landlock.V5.BestEffort().RestrictPaths(
		landlock.RWDirs(store.Store(order.Store).Dir()),
		landlock.ROFiles("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf").IgnoreIfMissing(),
	)
	if err != nil {
		return err
	}
	return keeper.Send(refresh.Do(order))
}
