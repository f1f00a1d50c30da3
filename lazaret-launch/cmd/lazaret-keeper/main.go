// Lazaret-keeper owns one sandbox, from before its first resource until after its last. In a build, Podman also calls
// it as the runtime of each step.
//
// It trusts the launcher's order, Podman and runsc. It holds the profile's secrets on their way to the router. It is
// the monitor: it keeps the user's rights and every capability of Podman's user namespace, so its loss would cost
// everything. From a hostile source it reads only bounded frames.
//
//go:debug updatemaxprocs=0
package main

import (
	"os"
	"strings"

	"lazaret/internal/secretenv"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/keeper"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/runtime"
)

func main() {
	if err := secretenv.Conceal(); err != nil {
		cli.Exit(err)
	}
	if len(os.Args) > 2 && strings.HasPrefix(os.Args[1], runtime.StepFlag) {
		cli.Exit(runtime.RunStep(strings.TrimPrefix(os.Args[1], runtime.StepFlag), os.Args[2:]))
	}
	helper.Main(order.Program, func([]string) error { return keeper.Main() })
}
