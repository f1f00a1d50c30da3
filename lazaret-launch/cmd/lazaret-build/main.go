// Lazaret-build makes one image: an agent's, a project's or a service's. It reads a build's context, works out the
// steps, and has a keeper run each under gVisor.
//
// It trusts the launcher's job, and Podman. It holds the secrets that a build's router adds, on their way to the
// keeper. It reads no configuration and has no terminal to ask on. It has the user's rights, so its loss would cost
// everything.
//
//go:debug updatemaxprocs=0
package main

import (
	"lazaret/internal/secretenv"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/image/builder"
	"lazaret/lazaret-launch/internal/proto/launchbuild"
)

func main() {
	if err := secretenv.Conceal(); err != nil {
		cli.Exit(err)
	}
	helper.Main(launchbuild.Program, func([]string) error { return builder.Main() })
}
