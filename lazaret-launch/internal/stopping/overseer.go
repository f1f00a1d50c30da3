package stopping

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/pidfd"
)

const (
	// answerPatience is how long a keeper may take to answer at all.
	answerPatience = 8 * time.Second
	// probeEvery is how often a keeper that is slow to end is asked whether it lives.
	probeEvery = time.Second
)

// An overseer waits for a keeper, and kills one that is stopped or stuck. Its journal then says what to clear away.
type overseer struct {
	runDir, id string
	keeper     *pidfd.Process
}

// oversee finds the keeper as the process that listens on its socket, so it cannot mistake another for it.
// It wakes one that is merely stopped, which can then end in order.
func oversee(runDir, id string) (*overseer, error) {
	socket, err := wire.Dial(manifest.ControlSocket(runDir, id))
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	var peer *unix.Ucred
	if controlErr := raw.Control(func(fd uintptr) {
		peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	}); controlErr != nil {
		return nil, controlErr
	}
	if err != nil {
		return nil, err
	}
	keeper, err := pidfd.Open(int(peer.Pid))
	if err != nil {
		return nil, err
	}
	keeper.Signal(unix.SIGCONT)
	return &overseer{runDir, id, keeper}, nil
}

// await runs step, which must return if the keeper dies, and says whether it had to kill the keeper for that.
// A nil overseer only waits.
func (o *overseer) await(patience time.Duration, step func()) (killed bool) {
	if o == nil {
		step()
		return false
	}
	ctx, giveUp := context.WithTimeout(context.Background(), patience)
	defer giveUp()
	go func() {
		for ctx.Err() == nil {
			time.Sleep(probeEvery)
			if ctx.Err() == nil && !o.answers() {
				giveUp()
			}
		}
	}()
	done := make(chan struct{})
	go func() {
		defer close(done)
		step()
	}()
	select {
	case <-done:
		return false
	case <-ctx.Done():
	}
	o.keeper.Kill()
	dying, cancel := context.WithTimeout(context.Background(), answerPatience)
	defer cancel()
	_ = o.keeper.Wait(dying) // one that is held in the kernel dies when it comes out
	return true
}

// answers sends a request with no version, which the keepers of all releases refuse at once.
func (o *overseer) answers() bool {
	socket, err := wire.Dial(manifest.ControlSocket(o.runDir, o.id))
	if err != nil {
		return true // it has removed its socket, so it is nearly done
	}
	defer socket.Close()
	_ = socket.SetDeadline(time.Now().Add(answerPatience))
	conn := wire.New[clientkeeper.Reply, clientkeeper.Request](socket, clientkeeper.MaxFrame)
	if err = conn.Send(clientkeeper.Request{}); err == nil {
		_, err = conn.Recv()
	}
	return !errors.Is(err, os.ErrDeadlineExceeded)
}

func (o *overseer) close() {
	if o != nil {
		o.keeper.Close()
	}
}
