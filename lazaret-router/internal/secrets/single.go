package secrets

import (
	"net"
	"sync"
)

// single is a listener with one connection, which is how http.Server is given one.
type single struct {
	conn   net.Conn
	once   sync.Once
	closed chan struct{}
}

func (l *single) Accept() (net.Conn, error) {
	if conn := l.conn; conn != nil {
		l.conn = nil
		return conn, nil
	}
	<-l.closed
	return nil, net.ErrClosed
}

func (l *single) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *single) Addr() net.Addr { return &net.TCPAddr{} }

// watched tells of each Close, even of a connection that has become a WebSocket.
type watched struct {
	net.Conn
	closed func()
}

func (w watched) Close() error {
	err := w.Conn.Close()
	w.closed()
	return err
}
