package plan

import (
	"cmp"
	"slices"
	"time"
)

const (
	// MostServices is how many a sandbox may have. Each is a gVisor of its own.
	MostServices = 16
	// LongestStop bounds their stop, hooks included, so that it ends before stop gives up on the keeper.
	LongestStop = 20 * time.Second
)

// Service is a container that runs beside the sandbox.
type Service struct {
	Name    string     `json:"name"` // a valid host name
	Image   string     `json:"image"`
	Command []string   `json:"command,omitempty"` // in place of the image's CMD
	Env     []Variable `json:"env"`
	Ready   []string   `json:"ready,omitempty"` // a program and its arguments; it succeeds once the service answers

	// Only a compose file sets the rest.
	FromCompose bool          `json:"from_compose,omitempty"`
	Entrypoint  []string      `json:"entrypoint,omitzero"` // nil: the image's
	User        string        `json:"user,omitempty"`
	Dir         string        `json:"dir,omitempty"`
	StopSignal  string        `json:"stop_signal,omitempty"`
	Aliases     []string      `json:"aliases,omitempty"`
	Ports       []Port        `json:"ports,omitempty"` // it listens on Inner, and Host answers in the sandbox too
	Kept        []string      `json:"kept,omitempty"`  // directories that outlast a run
	Fresh       []string      `json:"fresh,omitempty"` // directories that do not, whatever the image says
	After       []string      `json:"after,omitempty"` // the services that must be ready first
	RunsOnce    bool          `json:"runs_once,omitempty"`
	Unchecked   bool          `json:"unchecked,omitempty"` // the image's health check is turned off
	StartPeriod time.Duration `json:"start_period,omitempty"`

	Build   *Toolchain     `json:"build,omitempty"` // in place of Image
	Mounts  []ServiceMount `json:"mounts,omitempty"`
	Restart Restart        `json:"restart,omitzero"`
	Lacks   []string       `json:"lacks,omitempty"` // what it does not get, which may be why it fails

	Exposed   []uint16      `json:"exposed,omitempty"`  // further ports on which it listens
	Hosts     string        `json:"hosts,omitempty"`    // further lines for its /etc/hosts
	Resolver  string        `json:"resolver,omitempty"` // and for its /etc/resolv.conf
	Sizes     []Size        `json:"sizes,omitempty"`    // of some of Fresh
	Owned     []Owned       `json:"owned,omitempty"`
	PostStart []ServiceHook `json:"post_start,omitempty"`
	PreStop   []ServiceHook `json:"pre_stop,omitempty"`

	Hostname  string        `json:"hostname,omitempty"`
	StopGrace time.Duration `json:"stop_grace,omitempty"`
	ReadOnly  bool          `json:"read_only,omitempty"`  // its root
	OpenInput bool          `json:"open_input,omitempty"` // its stdin never ends, so a shell stays
	Offline   bool          `json:"offline,omitempty"`    // it has only a loopback
	Ulimits   []Ulimit      `json:"ulimits,omitempty"`
	Rights    Rights        `json:"rights,omitzero"`
}

// Ulimit holds inside a service's gVisor.
type Ulimit struct {
	Name string `json:"name"`
	Soft int    `json:"soft"`
	Hard int    `json:"hard"`
}

// Rights are how those of a service's commands differ from their user's.
type Rights struct {
	Groups          []string `json:"groups,omitempty"`  // further ones, by name or number
	Dropped         []int    `json:"dropped,omitempty"` // capabilities
	NoNewPrivileges bool     `json:"no_new_privileges,omitempty"`
}

// SandboxAddress stands for just that, in the further lines for an /etc/hosts.
const SandboxAddress = "host-gateway"

// Size bounds a directory in memory.
type Size struct {
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
}

// Owned is a path that gets an owner and a mode before a service starts. With Text, it is a file that is written then.
type Owned struct {
	Path string  `json:"path"`
	Text *string `json:"text,omitempty"`
	UID  int     `json:"uid"`
	GID  int     `json:"gid"`
	Mode uint32  `json:"mode"`
}

// ServiceHook is a command that runs in a service's container. What it leaves unset is the service's.
type ServiceHook struct {
	Command []string `json:"command"`
	Env     []string `json:"env,omitempty"`
	User    string   `json:"user,omitempty"`
	Dir     string   `json:"dir,omitempty"`
}

// ServiceMount is something that a service finds at Target. One of Volume, Source and Text is set.
type ServiceMount struct {
	Target   string  `json:"target"`
	Volume   string  `json:"volume,omitempty"` // the name of a volume, which a sandbox's services share
	Source   string  `json:"source,omitempty"` // a path in the project, of which the service gets a copy
	Text     *string `json:"text,omitempty"`
	ReadOnly bool    `json:"read_only,omitempty"`

	// Copy is a host directory that holds Source under the name CopyName. Its own name follows from its content.
	// It is "" if the user has committed nothing there.
	Copy string `json:"copy,omitempty"`
}

// CopyName is what a ServiceMount's file or directory is called in its Copy.
const CopyName = "content"

// Restart says when a service that has ended is started again.
type Restart struct {
	OnFailure bool `json:"on_failure,omitempty"`
	OnSuccess bool `json:"on_success,omitempty"`
	Most      int  `json:"most,omitempty"` // 0: without a limit
}

// Names are the host names under which the service answers. The first is what it calls itself.
func (s Service) Names() []string {
	own := cmp.Or(s.Hostname, s.Name)
	others := slices.DeleteFunc(append([]string{s.Name}, s.Aliases...), func(name string) bool { return name == own })
	return append([]string{own}, others...)
}

// HealthCommand turns the test of a health check, as images and compose files write it, into a command line.
func HealthCommand(test []string) []string {
	switch {
	case len(test) < 2:
		return nil
	case test[0] == "CMD":
		return test[1:]
	case test[0] == "CMD-SHELL":
		return []string{"/bin/sh", "-c", test[1]}
	}
	return nil
}
