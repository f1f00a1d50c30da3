// Package buildstep describes one RUN of a build to lazaret-step, which is its first process inside gVisor.
// That program does what Podman would do on the host, or not at all.
package buildstep

import (
	"encoding/json"
	"io/fs"
	"strconv"
	"strings"
)

// Paths inside a step. They lie in /dev, so that the image keeps no trace of them.
const (
	Dir     = "/dev/lazaret"
	Program = Dir + "/step"
	Context = Dir + "/context" // the build's own, if a mount needs it
	// FromPrefix starts the places at which Podman mounts a whole stage or image.
	FromPrefix = Dir + "/from-"
	ScriptPath = Dir + "/script"
	In         = Dir + "/in" // where a Copy finds its sources
)

// From returns the place of a step's n-th stage or image.
func From(n int) string { return FromPrefix + strconv.Itoa(n) }

// mark starts the command of a RUN whose second word is a Step.
const mark = "--step"

// Step is what a RUN has besides its command.
type Step struct {
	Name    string   `json:"name,omitempty"` // for a person, if the Dockerfile has no such command
	Env     []string `json:"env,omitempty"`  // above the image's
	Mounts  []Mount  `json:"mounts,omitempty"`
	Script  string   `json:"script,omitempty"` // becomes a program at ScriptPath
	Offline bool     `json:"offline,omitempty"`
	Setcap  bool     `json:"setcap,omitempty"` // the command names that program
	Copy    *Copy    `json:"copy,omitempty"`   // in place of a command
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

// Copy is a COPY or an ADD of files in In.
type Copy struct {
	Sources  []string `json:"sources"` // paths or patterns, as written
	To       string   `json:"to"`      // absolute; it ends in a slash if it has to be a folder
	Parents  bool     `json:"parents,omitempty"`
	Excluded []string `json:"excluded,omitempty"` // patterns, as in a .dockerignore
	Chown    string   `json:"chown,omitempty"`
	Chmod    string   `json:"chmod,omitempty"`    // such as 644, or u=rwX,go=rX
	Checksum string   `json:"checksum,omitempty"` // such as sha256:...
	Unpack   bool     `json:"unpack,omitempty"`
}

// IsPattern reports whether a path has a character that is special in one.
func IsPattern(name string) bool { return strings.ContainsAny(name, `*?[\`) }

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
