// Package plan is the plain data between configuration and resources: everything that one launch will set up.
// The launcher prints it for check, and sends it to the keeper over a socket, since it holds secrets.
package plan

import (
	"net/netip"
	"time"
)

// Fixed paths inside every sandbox.
const (
	Workspace  = "/workspace"
	Home       = "/root"
	RunDir     = "/run/lazaret" // read-only, memory-backed
	ClientPath = RunDir + "/escalate"
	SocketPath = RunDir + "/escalate.sock"
	CertsDir   = RunDir + "/certs"
	GitDir     = RunDir + "/git"
	BinDir     = RunDir + "/bin"   // on PATH
	FilesDir   = RunDir + "/files" // a profile's generated files
)

// OwnDir is in the sandbox_dirs of every built-in profile, for the state that a variable can move there.
const OwnDir = "/var/lib/lazaret-own"

// Files under RunDir that ask init for something, if they exist.
const (
	HostPathName     = "host-path" // a path to link to Workspace
	PnpmSettingsName = "pnpm-rc"   // pnpm's settings, for a home that has none
)

// HostImage is the image name that stands for the host's own /usr.
const HostImage = "host"

// Plan describes one sandbox. Host paths are absolute and hold no symlinks.
type Plan struct {
	Profile    string     `json:"profile"`
	Project    string     `json:"project"` // "": the sandbox has none
	Subdir     string     `json:"subdir"`  // where the command starts, relative to the project; "" at its top
	Branch     bool       `json:"branch"`  // a private checkout instead of the user's directory
	Image      string     `json:"image"`
	Build      *Build     `json:"build,omitempty"` // how Image is made, if Lazaret makes it
	Command    []string   `json:"command"`         // empty: the image's own, else a shell
	Env        []Variable `json:"env"`
	Volumes    []Mount    `json:"volumes"` // from the configuration; the workspace is not among them
	Guarded    []string   `json:"guarded"` // host paths in the project that Lazaret reads or runs: read-only inside
	Files      []File     `json:"files"`
	DataRoot   string     `json:"data_root"`
	ProfileDir string     `json:"profile_dir"`
	Persistent []string   `json:"persistent_dirs"`
	Ports      []Port     `json:"ports"`
	Egress     Egress     `json:"egress"`
	Escalation Escalation `json:"escalation"`
	Warnings   []string   `json:"warnings"`

	Login string `json:"login,omitempty"` // the agent whose login the host keeps

	TaskArgs     []string `json:"task_args"`      // added to Command by --task; they still hold TaskToken
	FollowUpArgs []string `json:"follow_up_args"` // the same, for a task that goes on
	SandboxDirs  []string `json:"sandbox_dirs"`   // absolute, inside; those of the project lie beneath Workspace
	SandboxFiles []string `json:"sandbox_files"`
	SharedState  bool     `json:"shared_state"`  // nothing outside the workspace is the sandbox's own
	ProjectImage bool     `json:"project_image"` // the project's file set Image
	Hostname     string   `json:"hostname"`      // "": the sandbox's name
	Scope        string   `json:"scope"`         // who shares what is written to Persistent
	Hide         []string `json:"hide"`          // lines as in a .gitignore at the top of the project
	Reveal       []string `json:"reveal"`        // the same, for likely secrets that the sandbox may read
	Copy         []string `json:"copy"`          // clean paths: relative to the project, or starting with "~/"
	Path         []string `json:"path"`          // absolute, inside; put in front of PATH
	Limits       Limits   `json:"limits"`
	Tasks        Tasks    `json:"tasks"`
	Docker       bool     `json:"docker"` // it has an engine of its own

	Toolchain *Toolchain `json:"toolchain,omitempty"` // the project's own base image, if it has one
	Setup     *Setup     `json:"setup,omitempty"`
	Test      string     `json:"test,omitempty"` // for sh -c, at the top of the workspace: does the project work?
	Services  []Service  `json:"services"`
	Skip      []string   `json:"skip,omitempty"` // services of Compose, and features
	Compose   *Compose   `json:"compose,omitempty"`
}

// TaskToken stands for a task's text in TaskArgs and FollowUpArgs.
const TaskToken = "{task}"

// The values of Plan.Scope.
const (
	ScopeSandbox = "sandbox"
	ScopeProfile = "profile"
	ScopeProject = "project"
)

// Limits holds what the user asked for. A zero field was not asked for, so the default applies.
type Limits struct {
	Memory      int64   `json:"memory,omitempty"` // bytes
	CPUs        float64 `json:"cpus,omitempty"`
	Processes   int64   `json:"processes,omitempty"`
	DiskReserve *int64  `json:"disk_reserve,omitempty"` // bytes; nil is the default, and 0 is no reserve
}

// Build describes an agent's image.
type Build struct {
	Base    string `json:"base"`
	Package string `json:"package"` // on npm
	Version string `json:"version"`
}

// Variable is one entry of the sandbox's environment.
type Variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	From  string `json:"from,omitempty"` // the host variable that supplied the value, which is then never printed

	InProject bool `json:"in_project,omitempty"` // the value stands in one of the project's own files
}

// Mount puts a host path, or a mask, at Target inside the sandbox.
type Mount struct {
	Source   string `json:"source,omitempty"` // "" masks Target with an empty directory in memory
	Target   string `json:"target"`
	ReadOnly bool   `json:"read_only,omitempty"`
	// if set, the sandbox's changes go to this directory, and never reach Source
	View    string `json:"view,omitempty"`
	ForAll  bool   `json:"for_all,omitempty"` // any user may write in that directory, as in /tmp
	Size    int64  `json:"size,omitempty"`    // the most bytes that it holds, if set
	Relabel string `json:"relabel,omitempty"` // "z" or "Z" as configured; no label is changed
	// nothing but this sandbox changes Source while it runs, so gVisor may cache what it sees there
	Alone bool `json:"alone,omitempty"`
	// it protects what comes and goes on the host, such as a socket, and is left out if that has gone
	Passing bool `json:"passing,omitempty"`
}

// File is a generated file under RunDir.
type File struct {
	Name    string `json:"name"` // relative to RunDir
	Content string `json:"content"`
}

// Port publishes the sandbox's Inner port on the host's loopback.
type Port struct {
	Host  uint16 `json:"host"`
	Inner uint16 `json:"inner"`
}

// Egress is what the router enforces.
type Egress struct {
	Mode         string           `json:"mode"` // default, listed, ask or none
	DefaultAllow []netip.Prefix   `json:"default_allow"`
	DefaultDeny  []netip.Prefix   `json:"default_deny"`
	Allow        []netip.Prefix   `json:"allow_egress"`
	AllowPorts   []netip.AddrPort `json:"allow_egress_ports"` // the entries of allow_egress that name one port
	HostPorts    []Port           `json:"host_ports"`         // Host on the host's loopback is Inner on the sandbox's
	Domains      []string         `json:"allow_domains"`
	Remembered   []string         `json:"remembered"` // as Domains, but chosen in the approver
	Secrets      []Secret         `json:"secrets"`    // only those whose host variable is set
}

// Secret is a value that the router swaps in for the placeholder in the variable Name.
type Secret struct {
	Name    string   `json:"name"`
	From    string   `json:"from"`
	Value   string   `json:"value"`
	Domains []string `json:"domains"`

	Command []string `json:"command,omitempty"` // prints Value, if no variable holds it
	Setup   bool     `json:"setup,omitempty"`   // the set-up and builds may use it
	Login   *Login   `json:"login,omitempty"`   // takes the place of Value
}

// Escalation configures host commands.
type Escalation struct {
	Enabled   bool          `json:"enabled"`
	SocketDir string        `json:"socket_dir"`
	Prefix    []string      `json:"auto_approve"`
	Exact     []string      `json:"auto_approve_exact"`
	Timeout   time.Duration `json:"timeout"`
	Notify    []string      `json:"notify"` // a program and its arguments, for the approver to run

	// SecretVariables names the host variables that hold any profile's secrets. No host command may show their values.
	SecretVariables []string `json:"secret_variables,omitempty"`
}
