package keeper

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"

	"lazaret/internal/inotify"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/manifest"
	"lazaret/internal/stream"
	"lazaret/internal/version"
)

// A call is a connection and its first request.
type call struct {
	conn *clientkeeper.Server
	clientkeeper.Request
}

// A handler answers a call. Its error goes to the client.
type handler func(call) error

// listen opens the control socket. Its directory admits only the user, and no sandbox has it mounted.
func listen(l launch, abort func(error), handle handler) error {
	path := manifest.ControlSocket(l.dirs.Run, l.id)
	listener, err := wire.Listen(path)
	if err != nil {
		return err
	}
	go func() {
		// A logout removes the whole run directory. Nobody could stop the sandbox after that, and its name would be
		// free for a second keeper.
		if awaitRemoval(path) {
			abort(errRunDirGone)
		}
	}()
	go stream.Serve(listener.AcceptUnix, func(socket *net.UnixConn) { serveConnection(socket, l.name, handle) })
	return nil
}

// awaitRemoval returns false if it cannot watch. Being out of inotify instances is no reason to refuse a launch.
func awaitRemoval(path string) bool {
	events, err := inotify.New()
	if err != nil {
		return false
	}
	defer events.Close()
	_, _ = events.Add(path, unix.IN_ATTRIB) // an unlink changes the link count
	for !errors.Is(unix.Access(path, unix.F_OK), unix.ENOENT) {
		if _, err := events.Next(); err != nil {
			return false
		}
	}
	return true
}

func serveConnection(socket *net.UnixConn, name string, handle handler) {
	conn := wire.New[clientkeeper.Request, clientkeeper.Reply](socket, clientkeeper.MaxFrame)
	defer func() { _ = conn.Close() }()
	request, err := conn.Recv()
	if err != nil {
		return
	}
	// Stopping works across versions: it is how a user gets rid of an old keeper.
	if !request.Stop {
		err = version.Match("the program that called sandbox "+name, request.Version)
	}
	if err == nil {
		err = handle(call{conn, request})
	}
	_ = conn.Send(clientkeeper.Failure(err)) // of no use to a client that has had its answer, and harmless
}
