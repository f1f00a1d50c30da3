// Package clientkeeper is the protocol on a keeper's socket. Both ends are the user's own processes.
//
// A connection starts with one Request and its Reply. For Attach and Exec, both ends then go on sending until the
// Reply that holds Exit.
package clientkeeper

import (
	"errors"
	"fmt"
	"os"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/manifest"
	"lazaret/internal/version"
	"lazaret/policy/push"
)

// MaxFrame allows for the largest command line that Linux takes by default.
const MaxFrame = 8 << 20

// Request holds Version and one other field.
type Request struct {
	Version string `json:"version,omitempty"`

	// Approver asks for new channels to the broker and the router. It holds for as long as this connection is open.
	Approver bool     `json:"approver,omitempty"`
	Suspend  bool     `json:"suspend,omitempty"` // end escalation and freeze the sandbox
	Resume   bool     `json:"resume,omitempty"`
	Stop     bool     `json:"stop,omitempty"` // the connection closes when everything is gone
	Publish  *Publish `json:"publish,omitempty"`
	Sync     bool     `json:"sync,omitempty"`  // answered when the agent's commits so far have reached the host
	Allow    string   `json:"allow,omitempty"` // an entry of allow_domains, until the sandbox ends
	Attach   *Size    `json:"attach,omitempty"`
	Exec     *Command `json:"exec,omitempty"`
	Type     *[]byte  `json:"type,omitempty"` // text for the command's terminal, to be followed by Enter

	// Asking follows Approver on its connection, and has no reply. It counts the requests that wait for a human.
	Asking *int `json:"asking,omitempty"`

	// Early comes with an Exec of Lazaret's own git, which may run before the sandbox's command has started.
	Early bool `json:"early,omitempty"`
	// Hold is Sync, and then no ref of the agent's moves on the host for as long as this connection is open.
	Hold    bool          `json:"hold,omitempty"`
	Refresh bool          `json:"refresh,omitempty"` // give the sandbox the user's branches and tags
	Push    *push.Request `json:"push,omitempty"`    // answered with a Push; the keeper pushes nothing

	Resize *Size `json:"resize,omitempty"`
	Signal int   `json:"signal,omitempty"`
	Detach bool  `json:"detach,omitempty"`
	// Modes comes with the client's terminal, and is what to restore there if the client is killed.
	Modes []byte `json:"modes,omitempty"`
}

// Publish forwards a port of the host's loopback into the sandbox.
type Publish struct {
	Port plan.Port     `json:"port"`
	For  time.Duration `json:"for,omitempty"` // 0: until the sandbox ends
}

// Size is a terminal's size in cells.
type Size struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// Command is a process to start inside the sandbox.
type Command struct {
	Argv     [][]byte `json:"argv"` // bytes, because an argument need not be UTF-8
	Env      []string `json:"env,omitempty"`
	Dir      string   `json:"dir,omitempty"`
	Terminal *Size    `json:"terminal,omitempty"`
	Terminfo []byte   `json:"terminfo,omitempty"` // the compiled entry for TERM in Env
	IsAgent  bool     `json:"is_agent,omitempty"` // its terminal may carry an agent's events, which are shown as text

	Service *Service `json:"service,omitempty"` // nil in a sandbox
}

// Service is how a command runs in a service's container.
type Service struct {
	User      string       `json:"user"` // as an image names one
	Rights    plan.Rights  `json:"rights"`
	Owned     []plan.Owned `json:"owned,omitempty"`      // made ready before the service's own command
	KeepsRoot bool         `json:"keeps_root,omitempty"` // or init becomes that command's user
}

// Reply is a keeper's answer. The zero value means done.
type Reply struct {
	Error string `json:"error,omitempty"`
	Hint  string `json:"hint,omitempty"`

	// Broker and Router say which channels come with the answer to Approver, in this order.
	Broker bool `json:"broker,omitempty"`
	Router bool `json:"router,omitempty"`
	// Secrets comes with them, and holds the values that no host command may show.
	Secrets [][]byte `json:"secrets,omitempty"`

	// Started names the sandbox. With it come the terminal's stream, or stdin, stdout and stderr.
	Started string   `json:"started,omitempty"`
	Notes   []string `json:"notes,omitempty"` // lines for the user
	Exit    *int     `json:"exit,omitempty"`

	Push *Push     `json:"push,omitempty"`
	Due  *SetupDue `json:"due,omitempty"` // comes with its Error
}

// ErrKeeperLost means that the keeper went away without an exit status.
var ErrKeeperLost = errors.New("the sandbox's keeper ended unexpectedly")

// SetupDue is the error of a sandbox that did not start, because the project's set-up must run first.
type SetupDue struct {
	Name  string `json:"name"`   // the sandbox's
	IsNew bool   `json:"is_new"` // it has nothing yet, so it could start from a shared result
}

func (d SetupDue) Error() string { return "the set-up must run before " + d.Name }

// Failure is the Reply for err, which may be nil.
func Failure(err error) Reply {
	if err == nil {
		return Reply{}
	}
	reply := Reply{Error: err.Error(), Hint: fail.HintOf(err)}
	if due, isDue := errors.AsType[SetupDue](err); isDue {
		reply.Due = &due
	}
	return reply
}

// Err is the inverse of Failure.
func (r Reply) Err() error {
	if r.Error == "" {
		return nil
	}
	if r.Due != nil {
		return *r.Due
	}
	return fail.New(r.Error, r.Hint)
}

// Client is the dialling end, and Server the keeper's.
type (
	Client = wire.Conn[Reply, Request]
	Server = wire.Conn[Request, Reply]
)

// Open sends a connection's first request to the keeper of sandbox id, and returns the connection still open.
func Open(runDir, id string, request Request) (*Client, Reply, []*os.File, error) {
	socket, err := wire.Dial(manifest.ControlSocket(runDir, id))
	if err != nil {
		return nil, Reply{}, nil, fmt.Errorf("sandbox %s does not answer: %w", id, err)
	}
	client := wire.New[Reply, Request](socket, MaxFrame)
	request.Version = version.Version
	var reply Reply
	var files []*os.File
	if err = client.Send(request); err == nil {
		reply, files, err = client.RecvFiles()
	}
	if err != nil {
		err = fmt.Errorf("sandbox %s ended before it answered: %w", id, err)
	} else if err = reply.Err(); err == nil {
		return client, reply, files, nil
	}
	wire.CloseAll(files...)
	_ = client.Close()
	return nil, reply, nil, err
}

// Call is Open for a request that has one answer and no descriptors.
func Call(runDir, id string, request Request) (Reply, error) {
	client, reply, _, err := Open(runDir, id, request)
	if err == nil {
		_ = client.Close()
	}
	return reply, err
}
