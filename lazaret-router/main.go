//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0

// Lazaret-router is a sandbox's network sidecar. It runs under runc, alone in a scratch image, in the network namespace
// to which the sandbox's veth leads. It installs the address rules, gives up its one capability, confines itself, and
// then answers DNS and carries connections to names.
//
// It trusts its keeper, and the approver's answers. It parses hostile DNS, ClientHellos and HTTP, from the sandbox and
// from servers. It holds the profile's secrets, the key of the sandbox's CA, and the password of the host's proxy.
//
// If it dies, the rules stay, and names stop working until the keeper has started another. Whoever takes it over gains
// those secrets, the host's resolver and proxy, and TCP to what egress = "default" would allow; but no denied address,
// no file and no process.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/version"
)

const usage = `Usage: lazaret-router [--help | --version]

The network sidecar of a Lazaret sandbox. lazaret-launch starts it in a container of its own; it is not run by hand.
`

func main() {
	switch strings.Join(os.Args[1:], " ") {
	case "--help", "-h":
		fmt.Print(usage)
	case "--version":
		fmt.Println("lazaret-router", version.Long())
	case "serve":
		if err := serve(); err != nil {
			fail.Print(os.Stderr, "lazaret-router", err)
			os.Exit(fail.ExitLazaret)
		}
	default:
		fmt.Fprint(os.Stderr, usage)
		os.Exit(fail.ExitUsage)
	}
}

func serve() error {
	runtime.GOMAXPROCS(min(runtime.NumCPU(), maxThreads))
	debug.SetMemoryLimit(softMemory)
	keepTraces()
	channel, err := wire.FromFile[routerkeeper.ToRouter, routerkeeper.ToKeeper](
		os.NewFile(routerkeeper.ChannelFD, "keeper"), routerkeeper.MaxToRouter)
	if err != nil {
		return fail.Hint(fmt.Errorf("no channel to a keeper: %w", err), "start a sandbox with lazaret-launch")
	}
	// The keeper sees the end at once, though conmon may still hold a copy of the socket.
	defer func() { _ = channel.CloseWrite() }()
	first, err := channel.Recv()
	if errors.Is(err, io.EOF) {
		return nil // the launch was given up
	} else if err == nil && first.Setup == nil {
		err = errors.New("the keeper's first message is not the set-up")
	}
	var r *router
	if err == nil {
		r, err = start(newKeeper(channel), first.Setup)
	}
	if err != nil {
		_ = channel.Send(routerkeeper.ToKeeper{Failed: err.Error()})
		return err
	}
	return r.run()
}

// keepTraces sends a crash's trace to the keeper's pipe, since Podman keeps no output of this container.
func keepTraces() {
	const traceFD = routerkeeper.ChannelFD + 1
	var stat unix.Stat_t
	if unix.Fstat(traceFD, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFIFO {
		pipe := os.NewFile(traceFD, "traces")
		defer pipe.Close()
		_ = debug.SetCrashOutput(pipe, debug.CrashOptions{}) // the keeper restarts it all the same
	}
}
