// Lazaret-unpack writes what cp takes out of a sandbox into a draft, which its caller then gives its name.
//
// It trusts the program that started it. It holds one channel, and the draft's directory. Before it reads the stream
// it gives up, for good, the ability to open any other file, make a socket or start a program. Whoever takes it over
// decides what the copy holds, as the sandbox does, but without the checks on names, symlinks and size.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0
package main

import (
	"fmt"
	"os"

	"lazaret/internal/bpf/helperbpf"
	"lazaret/internal/confine"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/transfer/unpack"
)

func confinement(draft string) confine.Policy {
	return confine.Policy{Filter: helperbpf.Files, Memory: 2 << 30, Write: []string{draft}}
}

func main() { helper.Main(unpack.Program, run) }

func run([]string) error {
	caller, err := helper.Channel[unpack.Job, unpack.Report](unpack.MaxFrame)
	if err != nil {
		return err
	}
	job, files, err := caller.RecvFiles()
	if err != nil {
		return err
	}
	defer files[0].Close()
	path := fmt.Sprint("/proc/self/fd/", files[0].Fd())
	draft, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	if err := confine.Self(confinement(path)); err != nil {
		return err
	}
	return caller.Send(unpack.Run(job, draft, caller))
}
