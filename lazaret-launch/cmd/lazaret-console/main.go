// Lazaret-console reads one stream of a sandbox's output. It takes out what could reach beyond the user's terminal
// window, and keeps the log.
//
// It trusts the program that started it. It holds one channel to that program, and the log's file. Before it reads a
// byte it gives up, for good, the ability to open a file, make a socket or start a program. Whoever takes it over can
// write the log, and send unfiltered bytes on to its caller.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0
package main

import (
	"lazaret/internal/bpf/helperbpf"
	"lazaret/internal/confine"
	"lazaret/lazaret-launch/internal/filter/filterserver"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/proto/screenfilter"
)

var confinement = confine.Policy{Filter: helperbpf.Descriptors, Memory: 256 << 20}

func main() { helper.Main(screenfilter.Program, run) }

func run(args []string) error {
	caller, err := helper.Channel[screenfilter.Request, screenfilter.Reply](screenfilter.MaxFrame)
	if err != nil {
		return err
	}
	if err := confine.Self(confinement); err != nil {
		return err
	}
	return filterserver.Serve(caller, screenfilter.Mode(args[0]))
}
