// Package launchreview is what passes between lazaret-launch and lazaret-review. Both are the user's own processes.
//
// The launcher reads the command line and the settings. For a Verb it then becomes lazaret-review, which keeps its
// terminal and process id. For a Question it starts one and waits. lazaret-review cannot drive Podman, and starts a
// launcher for each Errand that needs it.
package launchreview

import (
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/helper/child"
	"lazaret/policy/push"
)

const (
	// Program is the helper's name.
	Program = "lazaret-review"
	// CopyProgram is the one that runs the Verb cp.
	CopyProgram = "lazaret-cp"
	// ObjectsMode is the argument with which Program serves the objects of a project's repository.
	ObjectsMode = "objects"
	// ErrandMode is the argument of a launcher that takes one Errand, and answers with a clientkeeper.Reply.
	ErrandMode = "__errand"
	// MaxFrame bounds every message.
	MaxFrame = 64 << 20
)

// Scene is what the launcher has worked out from the environment and the settings.
type Scene struct {
	Dirs     dirs.Dirs `json:"dirs"`
	DataRoot string    `json:"data_root"`
	Project  string    `json:"project"` // the current one
	Tests    Tests     `json:"tests,omitzero"`
}

// Verb is one argument, in JSON. The verb's operands follow it as they were typed, since a path need not be UTF-8.
type Verb struct {
	Scene Scene  `json:"scene"`
	Name  string `json:"name"`
	Flags Flags  `json:"flags"`
}

// Flags are those of all the verbs, by their names on the command line.
type Flags struct {
	Yes bool `json:"yes,omitempty"`

	Stat    bool     `json:"stat,omitempty"`
	NoPager bool     `json:"no_pager,omitempty"`
	New     bool     `json:"new,omitempty"`
	Only    []string `json:"only,omitempty"`
	Squash  bool     `json:"squash,omitempty"`

	Merged  bool   `json:"merged,omitempty"`
	Purge   bool   `json:"purge,omitempty"`
	Project string `json:"project,omitempty"`

	List   bool `json:"list,omitempty"`
	Forget bool `json:"forget,omitempty"`
	To     int  `json:"to,omitempty"`
}

// Topic says what a Question is about.
type Topic string

// The topics.
const (
	AboutRecovery  Topic = "recovery"  // finish merges and undos that were killed; is an exit scan unfinished?
	AboutStandings Topic = "standings" // of Names
	AboutPush      Topic = "push"      // work out Push for the one of Names
	AboutWork      Topic = "work"      // which names have work?
	AboutStored    Topic = "stored"    // which names have anything stored?
	AboutDiscarded Topic = "discarded" // which names can be restored?
	AboutSaves     Topic = "saves"     // which names have saves?
)

// Question is the launcher's only message.
type Question struct {
	Scene Scene        `json:"scene"`
	Topic Topic        `json:"topic"`
	Names []string     `json:"names,omitempty"`
	Push  push.Request `json:"push,omitzero"`
}

// Answer has the fields that belong to the Question's topic.
type Answer struct {
	Error string `json:"error,omitempty"`
	Hint  string `json:"hint,omitempty"`

	Names          []string           `json:"names,omitempty"`
	Standings      []NamedStanding    `json:"standings,omitempty"`
	Push           *clientkeeper.Push `json:"push,omitempty"`
	Summary        Summary            `json:"summary,omitzero"`
	Candidate      *outcome.Candidate `json:"candidate,omitempty"` // nil if nothing can be merged
	ScanUnfinished bool               `json:"scan_unfinished,omitempty"`
}

// NamedStanding is the Standing of one of a Question's Names.
type NamedStanding struct {
	Name     string   `json:"name"`
	Standing Standing `json:"standing"`
}

// Standing is how one name's work relates to the user's.
type Standing struct {
	Commits     int    `json:"commits"`     // that the user has not merged, on any of its refs
	Uncommitted int    `json:"uncommitted"` // files in its private checkout, as it counted them; -1 if unknown
	Behind      int    `json:"behind"`      // commits of the user's HEAD that its branch lacks
	Merged      bool   `json:"merged"`      // nothing is known to be unmerged, uncommitted, or still inside
	Worked      bool   `json:"worked"`      // it has moved from where it began
	Conflicts   bool   `json:"conflicts"`   // its branch cannot be merged as it is
	Head        string `json:"head"`        // the user's commit
	Tip         string `json:"tip"`         // the one of its own that a merge would take
}

// Errand holds one of these. With neither, it is to clear away what dead keepers left.
type Errand struct {
	Trial   *Trial      `json:"trial,omitempty"`
	Inspect *Inspection `json:"inspect,omitempty"`
}

// Inspection is a sandbox that has the host's programs, these mounts and files, and no network. The reply names it,
// and it lasts until the caller hangs up.
type Inspection struct {
	DataRoot string       `json:"data_root"`
	Mounts   []plan.Mount `json:"mounts"`
	Files    []plan.File  `json:"files"`
}

// Ask puts a question to lazaret-review. There may be part of an answer beside an error.
func Ask(question Question) (Answer, error) {
	answer, err := child.Ask[Answer](question.Scene.Dirs, Program, MaxFrame, question)
	if answer.Error != "" {
		err = fail.New(answer.Error, answer.Hint)
	}
	return answer, err
}
