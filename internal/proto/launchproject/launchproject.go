// Package launchproject is the channel between the launcher and lazaret-project, which reads a project's files.
//
// The launcher sends one question. The reader asks for what it lacks, and ends with an answer or a failure. It parses
// hostile bytes, so the launcher treats each Reply as hostile.
package launchproject

import (
	"errors"
	"fmt"
	"io/fs"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
)

const (
	// MaxFrame bounds a message in either direction.
	MaxFrame = 16 << 20
	// MaxFiles bounds the files that one reading may ask for.
	MaxFiles = 256
	// MaxFeatures bounds the features of one image, with those that they depend on.
	MaxFeatures = 64
	// MaxText bounds a feature's description.
	MaxText = 256 << 10
)

// Request is the launcher's message. One field is set.
type Request struct {
	Environment *Environment `json:"environment,omitempty"` // a question, answered by Found
	Features    *Features    `json:"features,omitempty"`    // a question, answered by Installation
	Label       *Label       `json:"label,omitempty"`       // a question, answered by Settings

	File    *File    `json:"file,omitempty"`    // follows Want
	Fetched []string `json:"fetched,omitempty"` // follows Fetch: the description of each
}

// Reply is the reader's message. One field is set.
type Reply struct {
	Want  *Want    `json:"want,omitempty"`
	Fetch []string `json:"fetch,omitempty"` // the names of features

	Found        *Found        `json:"found,omitempty"`
	Installation *Installation `json:"installation,omitempty"`
	Settings     *Settings     `json:"settings,omitempty"`
	Failure      *Failure      `json:"failure,omitempty"`
}

// Failure is a mistake in the files.
type Failure struct {
	Cause string `json:"cause"`
	Hint  string `json:"hint"`
}

// Want asks for a file.
type Want struct {
	Name      string `json:"name"`                // relative to the project
	Committed bool   `json:"committed,omitempty"` // from the user's commit, and not as it is now
}

// File is what was asked for.
type File struct {
	Text    string `json:"text,omitempty"`
	Missing bool   `json:"missing,omitempty"`
	Private bool   `json:"private,omitempty"` // it is missing, though the user's directory has it
}

// FeatureFile describes the feature in whose folder it lies.
const FeatureFile = "devcontainer-feature.json"

// ExampleEndings are how projects name the committed model of a file that each developer is to copy.
var ExampleEndings = []string{".example", ".sample", ".template", ".dist", ".default", "-example", "-sample"}

// RevealAdvice says how to give a service a file that is not committed.
func RevealAdvice(name string) string {
	return fmt.Sprintf("to use yours, add under [project] in lazaret.toml: reveal = [%q]", name)
}

// Files is how the reader's packages get a file.
type Files func(Want) (File, error)

// ErrPrivate is the error for a file that exists, but not for a sandbox.
var ErrPrivate = errors.New("it is not committed, or it is hidden")

// Text returns a file's text, ErrPrivate or fs.ErrNotExist.
func (files Files) Text(want Want) (string, error) {
	file, err := files(want)
	switch {
	case err != nil:
		return "", err
	case file.Private:
		return "", ErrPrivate
	case file.Missing:
		return "", fail.Hint(fmt.Errorf("%s: %w", want.Name, fs.ErrNotExist), "create it, or correct the path")
	}
	return file.Text, nil
}

// Environment asks what a project's files describe. Its paths are relative to the project.
type Environment struct {
	Project      string          `json:"project"` // the name of its folder
	Devcontainer string          `json:"devcontainer,omitempty"`
	Compose      []string        `json:"compose,omitempty"` // if set, the services come from these alone
	Variables    []plan.Variable `json:"variables,omitempty"`
	Skip         []string        `json:"skip,omitempty"`     // services and features
	Replaced     []string        `json:"replaced,omitempty"` // the services that lazaret.toml describes
	Preview      bool            `json:"preview,omitempty"`  // a launch may still add variables, so none is required
}

// Found is what they describe.
type Found struct {
	Container *Container    `json:"container,omitempty"`
	Compose   *plan.Compose `json:"compose,omitempty"`
	Services  []Service     `json:"services,omitempty"`
	LeftOut   []string      `json:"left_out,omitempty"` // a line for each service that a sandbox has no use for
}

// Service is one that is to be started.
type Service struct {
	Settings plan.Service `json:"settings"`
	Build    *Build       `json:"build,omitempty"`
}

// Ulimits are those that a service may set. Its number of processes is the sandbox's to bound.
var Ulimits = []string{
	"core", "cpu", "data", "fsize", "locks", "memlock", "msgqueue", "nice", "nofile", "rss", "rtprio", "rttime",
	"sigpending", "stack",
}

// Build says how an image is made.
type Build struct {
	Dockerfile string          `json:"dockerfile"`
	Inline     string          `json:"inline,omitempty"` // its text, if Dockerfile names a compose file
	Context    string          `json:"context"`
	Target     string          `json:"target,omitempty"`
	Args       []plan.Variable `json:"args,omitempty"`
}

// Container is a dev container.
type Container struct {
	Image        string      `json:"image,omitempty"` // either this or Build is set
	Build        *Build      `json:"build,omitempty"`
	Features     []Feature   `json:"features,omitempty"`
	FeatureOrder []string    `json:"feature_order,omitempty"`
	Settings     Settings    `json:"settings"`
	FeatureHooks plan.Hooks  `json:"feature_hooks"` // of the local features, for the trust prompt
	Ports        []plan.Port `json:"ports,omitempty"`
	Links        []plan.Link `json:"links,omitempty"`
	Hosts        string      `json:"hosts,omitempty"`
	Folder       string      `json:"folder,omitempty"`
	Ignored      []string    `json:"ignored,omitempty"`
}

// Settings are what a devcontainer.json and an image's label have in common.
type Settings struct {
	User  string          `json:"user,omitempty"`
	Env   []plan.Variable `json:"env,omitempty"` // may still hold ${containerEnv:NAME}
	Hooks plan.Hooks      `json:"hooks"`
}

// Feature is a dev container feature that is asked for.
type Feature struct {
	ID       string          `json:"id"`
	Options  []plan.Variable `json:"options,omitempty"`
	Dir      string          `json:"dir,omitempty"`      // of a local one
	Metadata string          `json:"metadata,omitempty"` // of a local one
}

// Label asks what an image's devcontainer.metadata adds to a dev container.
type Label struct {
	Text    string `json:"text"`
	Project string `json:"project"`
	Folder  string `json:"folder"`
}

// Features asks how to install features on an image.
type Features struct {
	Wanted []Feature `json:"wanted"`
	Order  []string  `json:"order,omitempty"`
	Label  string    `json:"label,omitempty"` // the image's
}

// Installation lists them in their order, with those that they depend on.
type Installation struct {
	Steps []Install `json:"steps"`
	Label string    `json:"label"` // the new image's
}

// Install is one feature's part.
type Install struct {
	ID      string          `json:"id"`
	Env     []plan.Variable `json:"env,omitempty"`     // as in a Dockerfile: ${PATH} is the image's
	Options []plan.Variable `json:"options,omitempty"` // as the variables that its script gets
	Ignored []string        `json:"ignored,omitempty"`
}

// What "lazaret-project fetch" does in a build: it unpacks each feature into a numbered folder of FetchDir, and prints
// its description in lines of FetchMark, that number, a space and base64.
const (
	FetchMode = "fetch"
	FetchDir  = "/features"
	FetchMark = "lazaret-feature "
)
