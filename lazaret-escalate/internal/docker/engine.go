// Package docker runs a Docker engine inside a sandbox. Init holds its socket, and starts it for the first client.
//
// It enforces nothing. Its containers are processes of the same gVisor, behind the same router and mounts.
package docker

import (
	"bufio"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"lazaret/internal/plan"
	"lazaret/internal/proto/wire"
	"lazaret/internal/stream"
)

//go:embed engine.sh
var script []byte

const (
	publicSocket = "/var/run/docker.sock"
	ownDir       = plan.DockerRoot + "/lazaret" // engine.sh keeps its files beside itself
	engineSocket = ownDir + "/docker.sock"
	scriptFile   = ownDir + "/engine.sh"

	// keepLimit is how long the end of a sandbox waits for its last images to be written.
	keepLimit = 5 * time.Minute
	// refusalLimit is how long a client gets to read why there is no engine.
	refusalLimit = 5 * time.Second
)

// Engine is a sandbox's Docker engine. The nil Engine stands for none.
type Engine struct {
	env   []string
	links []string // for engine.sh

	// ensureStarted tries only once: in gVisor, a second dockerd cannot take over the first one's bridge.
	ensureStarted func() error
	running       atomic.Pointer[running] // nil until it is ready
}

// running holds the two ends of engine.sh.
type running struct{ input, output *os.File }

// Listen opens the engine's socket, and starts nothing yet. It returns nil if the sandbox is to have no engine.
func Listen(env []string) (*Engine, error) {
	if _, err := os.Stat(plan.DockerRoot); err != nil {
		return nil, nil //nolint:nilerr,nilnil // the keeper has mounted no storage for one
	}
	links, err := links()
	if err = errors.Join(err, mountVolumes()); err != nil {
		return nil, err
	}
	_ = os.Symlink("/run", "/var/run") // most images have it
	_ = os.Remove(publicSocket)
	listener, err := net.Listen("unix", publicSocket)
	if err != nil {
		return nil, err
	}
	e := &Engine{env: env, links: links}
	e.ensureStarted = sync.OnceValue(e.startAndWait)
	go stream.Serve(listener.Accept, e.serve)
	return e, os.Chmod(publicSocket, 0o666) // tests may run as any user of the image
}

// mountVolumes lets volumes outlast the launch.
func mountVolumes() error {
	const kept, point = plan.DockerKept + "/volumes", plan.DockerRoot + "/volumes"
	if err := errors.Join(os.MkdirAll(kept, 0o755), os.MkdirAll(point, 0o755)); err != nil {
		return err
	}
	return os.NewSyscallError("mount", syscall.Mount(kept, point, "", syscall.MS_BIND, ""))
}

// links names each way out of the sandbox, with its address there.
func links() ([]string, error) {
	devices, err := net.Interfaces()
	var found []string
	for _, device := range devices {
		addresses, _ := device.Addrs() // one without any leads nowhere
		for _, address := range addresses {
			network, isIP := address.(*net.IPNet)
			if isIP && network.IP.To4() != nil && !network.IP.IsLoopback() {
				found = append(found, device.Name+"="+network.IP.String())
				break
			}
		}
	}
	return found, err
}

// serve makes a client wait until the kept images are back, so that it does not pull them again.
func (e *Engine) serve(client net.Conn) {
	if err := e.ensureStarted(); err != nil {
		refuse(client, "the sandbox's Docker engine did not start: "+err.Error())
		return
	}
	server, err := net.Dial("unix", engineSocket)
	if err != nil {
		refuse(client, "the sandbox's Docker engine has ended; its log is "+ownDir+"/log")
		return
	}
	stream.Join(client, server)
}

// refuse answers so that a client shows the reason. Docker's own would not, for a 500 to its first request.
func refuse(client net.Conn, reason string) {
	defer func() { _ = client.Close() }()
	_ = client.SetDeadline(time.Now().Add(refusalLimit))
	_, _ = bufio.NewReader(client).ReadString('\n') // an answer before the request would be thrown away
	_, _ = fmt.Fprintf(client, "HTTP/1.1 503 Service Unavailable\r\nContent-Type: text/plain\r\n"+
		"Content-Length: %d\r\nConnection: close\r\n\r\n%s", len(reason), reason)
	_, _ = io.Copy(io.Discard, client)
}

func (e *Engine) startAndWait() error {
	started, err := e.start()
	if err != nil {
		return err
	}
	output := bufio.NewReader(started.output)
	first, _ := output.ReadString('\n')
	if first == "ready\n" {
		e.running.Store(started)
		return nil
	}
	rest, _ := io.ReadAll(output)
	wire.CloseAll(started.input, started.output)
	return errors.New(first + string(rest))
}

// start does not wait for its child, since init reaps every one.
func (e *Engine) start() (*running, error) {
	if err := errors.Join(os.MkdirAll(ownDir, 0o755), os.WriteFile(scriptFile, script, 0o644)); err != nil {
		return nil, err
	}
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	output, stdout, err := os.Pipe()
	if err != nil {
		wire.CloseAll(stdin, input)
		return nil, err
	}
	defer wire.CloseAll(stdin, stdout)
	argv := []string{"sh", scriptFile, plan.DockerRoot, plan.DockerKept, plan.ClientPath}
	_, err = syscall.ForkExec("/bin/sh", append(argv, e.links...), &syscall.ProcAttr{
		Dir: "/", Env: e.env, Files: []uintptr{stdin.Fd(), stdout.Fd(), stdout.Fd()},
		Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		wire.CloseAll(input, output)
		return nil, err
	}
	return &running{input, output}, nil
}

// KeepImages returns when every image is in the sandbox's own directory. An engine that is still starting has no
// new one.
func (e *Engine) KeepImages() {
	if e == nil {
		return
	}
	running := e.running.Load()
	if running == nil {
		return
	}
	_ = running.input.Close()
	_ = running.output.SetReadDeadline(time.Now().Add(keepLimit))
	_, _ = io.Copy(io.Discard, running.output)
}
