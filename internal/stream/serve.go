package stream

import (
	"errors"
	"net"
	"time"
)

// acceptPause follows a failure to accept, as when descriptors run out.
const acceptPause = 100 * time.Millisecond

// Serve gives each client of a listener to a goroutine of its own, until the listener is closed.
func Serve[Conn net.Conn](accept func() (Conn, error), handle func(client Conn)) {
	for {
		client, err := accept()
		switch {
		case err == nil:
			go handle(client)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			time.Sleep(acceptPause)
		}
	}
}
