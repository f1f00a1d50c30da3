// Package buildstep describes one RUN of a build to lazaret-step, which is its first process inside gVisor.
// That program does what Podman would do on the host, or not at all.
package buildstep

import (
	"encoding/json"
	"io/fs"
	"strconv"
)

// Paths inside a step. They lie in /dev, so that the image keeps no trace of them.
const (
	Dir     = "/dev/lazaret"
	Program = Dir + "/step"
	Context = Dir + "/context" // the build's own, if a mount needs it
	// FromPrefix starts the places at which Podman mounts a whole stage or image.
	FromPrefix = Dir + "/from-"
	ScriptPath = Dir + "/script"
	// In and Out are where a step that prepares a COPY finds and leaves the files.
	In  = "/in"
	Out = "/out"
)

// From returns the place of a step's n-th stage or image.
func From(n int) string { return FromPrefix + strconv.Itoa(n) }

// mark starts the command of a RUN whose second word is a Step.
const mark = "--step"

// Step is what a RUN has besides its command.
type Step struct {
	Env     []string `json:"env,omitempty"` // above the image's
	Mounts  []Mount  `json:"mounts,omitempty"`
	Script  string   `json:"script,omitempty"` // becomes a program at ScriptPath
	Offline bool     `json:"offline,omitempty"`
	Setcap  bool     `json:"setcap,omitempty"` // the command names that program
	Picks   []Pick   `json:"picks,omitempty"`
	// Inputs stands for what is mounted, which Podman 4.3 leaves out of the key of its cache.
	Inputs string `json:"inputs,omitempty"`
}

// The values of Mount.Type.
const (
	Bind  = "bind"
	Cache = "cache" // a folder of the image: one that builds shared would let a project poison another's
	Tmpfs = "tmpfs"
)

// Mount is one --mount.
type Mount struct {
	Type     string `json:"type"`
	Target   string `json:"target"`
	Root     string `json:"root,omitempty"`   // of a Bind: in Context, or a place that From returns
	Source   string `json:"source,omitempty"` // beneath Root
	Writable bool   `json:"writable,omitempty"`

	UID  int         `json:"uid,omitempty"` // of a Cache
	GID  int         `json:"gid,omitempty"`
	Mode fs.FileMode `json:"mode,omitempty"`
}

// Pick copies some of In to a folder in Out, where each file keeps its path. Patterns are those of a .dockerignore.
type Pick struct {
	Patterns []string `json:"patterns"`
	To       string   `json:"to"`
	Required bool     `json:"required,omitempty"` // something must match
	Chmod    string   `json:"chmod,omitempty"`    // such as u=rwX,go=rX
	Checksum string   `json:"checksum,omitempty"` // such as sha256:...
}

// User is who runs a step's command.
type User struct {
	UID    uint32   `json:"uid"`
	GID    uint32   `json:"gid"`
	Groups []uint32 `json:"additionalGids,omitempty"`
}

// Words returns the words of a RUN that has s and command.
func (s Step) Words(command []string) []string {
	text, _ := json.Marshal(s) // it is plain data
	return append([]string{mark, string(text)}, command...)
}

// Read is the inverse of Words. Any other words are a command alone.
func Read(words []string) (s Step, command []string, err error) {
	if len(words) < 2 || words[0] != mark {
		return s, words, nil
	}
	err = json.Unmarshal([]byte(words[1]), &s)
	return s, words[2:], err
}
