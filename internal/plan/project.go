package plan

import (
	"slices"
	"strings"
)

// Toolchain is the base that a profile's agent is put on. Its paths are relative to the project.
// What only the launcher needs, and may hold a key, is neither printed nor sent to the keeper.
type Toolchain struct {
	Devcontainer string `json:"devcontainer,omitempty"` // the file that the rest was read from, if any
	Image        string `json:"image,omitempty"`        // either this or Dockerfile is set
	Dockerfile   string `json:"dockerfile,omitempty"`
	// Provides, if set, lists programs. A profile whose own image has them all keeps that image.
	Provides []string `json:"provides,omitempty"`

	Text    string            `json:"-"` // of Dockerfile, as the user agreed to it
	Context string            `json:"context,omitempty"`
	Target  string            `json:"target,omitempty"`
	Args    map[string]string `json:"-"`
	Images  []string          `json:"images,omitempty"` // all that are pulled: Image, or those of Dockerfile

	Features     []Feature  `json:"features,omitempty"`
	FeatureOrder []string   `json:"feature_order,omitempty"`
	User         string     `json:"user,omitempty"`    // whose home holds tools; "" for the image's own
	Env          []Variable `json:"-"`                 // beneath the profile's; may still hold ${containerEnv:NAME}
	Ports        []Port     `json:"ports,omitempty"`   // published if they are free
	Start        string     `json:"start,omitempty"`   // a script to run in each sandbox, before its command
	Ignored      []string   `json:"ignored,omitempty"` // what the files ask for and do not get; safe to print
	Links        []Link     `json:"links,omitempty"`
	Hosts        string     `json:"hosts,omitempty"`  // further lines for /etc/hosts
	Folder       string     `json:"folder,omitempty"` // where a dev container's commands run, relative to the project
	SetupInputs  []string   `json:"-"`                // for a set-up that is made of hooks
	Hooks        Hooks      `json:"-"`                // those that the set-up and Start were made of
}

// LoginPath is the variable from which LoginPathScript gives a login shell its PATH back.
const (
	LoginPath       = "LAZARET_PATH"
	LoginPathScript = "/etc/profile.d/zz-lazaret-path.sh"
)

// OwnsPath reports whether the sandbox's PATH has directories that /etc/profile does not know of.
func (p Plan) OwnsPath() bool { return len(p.Path) > 0 || p.Toolchain != nil }

// Feature is a dev container feature.
type Feature struct {
	ID       string            `json:"id"`
	Options  map[string]string `json:"-"`
	Dir      string            `json:"dir,omitempty"` // of a local one
	Metadata string            `json:"-"`             // of a local one, as the user agreed to it
}

// Setup is run in a sandbox before the profile's command.
type Setup struct {
	Command string   `json:"command"` // for sh -c, at the top of the workspace
	Inputs  []string `json:"inputs"`  // clean paths, relative to the project
}

// Compose names the files that further services are taken from.
type Compose struct {
	Files []string `json:"files"`           // relative to the project; a later one overrides an earlier one
	Own   string   `json:"own,omitempty"`   // the service whose place the sandbox takes, which is not started
	Only  []string `json:"only,omitempty"`  // if set, the services to start
	Notes []string `json:"notes,omitempty"` // where a launch departs from the files
}

// Hooks are a dev container's lifecycle commands. Each is a shell script, or "".
type Hooks struct {
	OnCreate      string `json:"on_create,omitempty"`
	UpdateContent string `json:"update_content,omitempty"`
	PostCreate    string `json:"post_create,omitempty"`
	PostStart     string `json:"post_start,omitempty"`
}

// Then runs each of later's commands after h's of the same stage.
func (h Hooks) Then(later Hooks) Hooks {
	return Hooks{
		OnCreate:      Script(h.OnCreate, later.OnCreate),
		UpdateContent: Script(h.UpdateContent, later.UpdateContent),
		PostCreate:    Script(h.PostCreate, later.PostCreate),
		PostStart:     Script(h.PostStart, later.PostStart),
	}
}

// Create is the script of all that follows a container's creation.
func (h Hooks) Create() string { return Script(h.OnCreate, h.UpdateContent, h.PostCreate) }

// Script joins commands so that the first to fail ends it.
func Script(commands ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(commands), func(c string) bool { return c == "" }), " &&\n")
}

// Link is a further place at which a part of the project is found.
type Link struct {
	At     string `json:"at"`     // absolute, inside
	Source string `json:"source"` // relative to the project
}
