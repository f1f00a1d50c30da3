// Lazaret-fit merges dpkg's database and the account files of a layer with those that have come to lie beneath it.
//
// It trusts its keeper, and nothing in the layers: sandboxes wrote them. It holds no secret. Before it reads them it
// gives up the network, other programs and every file but those layers, of which it can write only the topmost. Its
// loss would cost what the sandbox that wrote that layer could do anyway.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0
package main

import (
	"lazaret/internal/bpf/helperbpf"
	"lazaret/internal/confine"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/persist/fit"
	"lazaret/lazaret-launch/internal/proto/keeperfit"
)

func confinement(read, write []string) confine.Policy {
	return confine.Policy{Filter: helperbpf.Files, Memory: 4 << 30, Read: read, Write: write, AnyOwner: true}
}

func main() {
	helper.Main(keeperfit.Program, func([]string) error {
		return fit.Serve(func(read, write []string) error { return confine.Self(confinement(read, write)) })
	})
}
