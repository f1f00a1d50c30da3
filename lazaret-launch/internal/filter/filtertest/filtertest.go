// Package filtertest lets a package's tests filter without the program lazaret-console.
package filtertest

import (
	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/filter"
	"lazaret/lazaret-launch/internal/filter/filterserver"
	"lazaret/lazaret-launch/internal/proto/screenfilter"
)

// InProcess makes each console a goroutine.
func InProcess() {
	filter.Connect = func(mode screenfilter.Mode) (*filter.Channel, func() error, error) {
		socket, file, err := wire.SocketPair()
		if err != nil {
			return nil, nil, err
		}
		theirs, err := wire.FromFile[screenfilter.Request, screenfilter.Reply](file, screenfilter.MaxFrame)
		if err != nil {
			return nil, nil, err
		}
		go func() {
			defer theirs.Close()
			_ = filterserver.Serve(theirs, mode)
		}()
		return wire.New[screenfilter.Reply, screenfilter.Request](socket, screenfilter.MaxFrame), socket.Close, nil
	}
}
