// Package inside runs one of Lazaret's own commands, such as git, in a sandbox.
//
// The caller starts its own binary again for that, so a sandbox's commits still come home after an upgrade.
package inside

import (
	"errors"
	"io"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/cli"
)

// Main takes what follows helper.ExecMode in a command line that helper.InsideArgv began.
// Its own streams are pipes or files, so nothing needs a filter.
func Main(args []string) error {
	runDir, id := args[0], args[1]
	var command clientkeeper.Command
	for _, word := range args[2:] {
		command.Argv = append(command.Argv, []byte(word))
	}
	m, _ := manifest.Read(runDir, id) // an inspecting sandbox has none
	keeper, _, streams, err := clientkeeper.Open(runDir, id, clientkeeper.Request{
		Exec: &command, Early: m.State == manifest.Starting,
	})
	if err != nil {
		return err
	}
	if len(streams) != 3 {
		return errors.New("the sandbox is stopping")
	}
	go func() {
		_, _ = io.Copy(streams[0], os.Stdin) // the command may want no more
		wire.CloseAll(streams[0])
	}()
	finishOut, finishErr := relay(os.Stdout, streams[1]), relay(os.Stderr, streams[2])
	last, err := keeper.Recv()
	if err = errors.Join(err, last.Err(), finishOut(), finishErr()); err != nil || last.Exit == nil {
		return errors.Join(errors.New("the command in the sandbox was cut off"), err)
	}
	return cli.ExitStatus(*last.Exit)
}

// relay copies a pipe. finish takes what that then holds and no more, since another process may keep it open for ever.
func relay(to io.Writer, received *os.File) (finish func() error) {
	fd := int(received.Fd())
	if err := unix.SetNonblock(fd, true); err != nil {
		return func() error { return err }
	}
	pipe := os.NewFile(uintptr(fd), "pipe") // unlike received, it obeys deadlines
	var copying sync.WaitGroup
	var failure error
	copying.Go(func() { _, failure = io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{pipe}) })
	return func() error {
		defer runtime.KeepAlive(received) // it shares the descriptor
		_ = pipe.SetReadDeadline(time.Now())
		copying.Wait()
		if !errors.Is(failure, os.ErrDeadlineExceeded) {
			return failure
		}
		_ = pipe.SetReadDeadline(time.Time{})
		held, err := unix.IoctlGetInt(fd, unix.TIOCINQ)
		if err == nil {
			_, err = io.CopyN(struct{ io.Writer }{to}, pipe, int64(held))
		}
		return err
	}
}
