// Package helper is the start of each program that only Lazaret runs. Package child is the other side.
package helper

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/proto/wire"
	"lazaret/internal/state/dirs"
	"lazaret/internal/version"
	"lazaret/lazaret-launch/internal/cli"
)

const peerFlag = "--peer="

// Argv is the command line that starts the helper at path. It tells the helper its caller's version.
func Argv(path string, args ...string) []string {
	return append([]string{path, peerFlag + version.Version}, args...)
}

// Main runs a helper with the args that Argv was given, and exits.
func Main(name string, run func(args []string) error) {
	args := append(os.Args[1:], "")
	peer, isFromLazaret := strings.CutPrefix(args[0], peerFlag)
	switch {
	case args[0] == "--version":
		fmt.Println(name, version.Long())
		cli.Exit(nil)
	case !isFromLazaret:
		cli.Exit(cli.UsageError{Err: errors.New(name + " is started by Lazaret only")})
	}
	if err := version.Match("the program that started "+name, peer); err != nil {
		cli.Exit(err)
	}
	cli.Exit(run(os.Args[2:]))
}

// Channel takes the caller's socket off descriptor 0, where this program's children could inherit it.
func Channel[In, Out any](limit int) (*wire.Conn[In, Out], error) {
	fd, err := unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return nil, err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer wire.CloseAll(null)
	if err := unix.Dup3(int(null.Fd()), 0, 0); err != nil {
		return nil, err
	}
	return wire.FromFile[In, Out](os.NewFile(uintptr(fd), "channel"), limit)
}

// ExecMode is the first argument of a helper that only runs a command in a sandbox; see package inside.
const ExecMode = "__exec"

// InsideArgv is the prefix of a command line that runs the rest in the sandbox with this id, with clean pipes.
func InsideArgv(d dirs.Dirs, id string) []string {
	return Argv("/proc/self/exe", ExecMode, d.Run, id)
}

// IsMeant reports whether this program was started as a helper.
func IsMeant() bool { return len(os.Args) > 1 && strings.HasPrefix(os.Args[1], peerFlag) }
