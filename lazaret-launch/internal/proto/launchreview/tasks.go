package launchreview

// The topics that concern tasks.
const (
	AboutHead      Topic = "head"      // the user's commit, as the one of Names in the answer
	AboutSummary   Topic = "summary"   // of the work of the one of Names
	AboutCandidate Topic = "candidate" // store what merging the one of Names would produce
	AboutSnapshot  Topic = "snapshot"  // store all of its work as a commit, which is the one of Names in the answer
)

// Tests says how a project's tests are run.
type Tests struct {
	Command string `json:"command,omitempty"` // project.test, as the user last trusted it
	// These are the flags of the user's command that choose the settings.
	ConfigFile        string `json:"config_file,omitempty"`
	IgnoreProjectFile bool   `json:"ignore_project_file,omitempty"`
}

// Trial is an Errand: run the tests on Commit, with Profile's image. The reply has their status, and the end of their
// output as its one note. A hang-up ends them.
type Trial struct {
	Scene   Scene  `json:"scene"`
	Profile string `json:"profile"`
	Commit  string `json:"commit"`
}

// Summary is what merging one name's work would bring. Its lines are escaped.
type Summary struct {
	Log      []string `json:"log"` // the commits, oldest first
	Stat     []string `json:"diffstat"`
	Risks    []string `json:"risky_paths"`
	Obstacle string   `json:"obstacle"` // why it cannot be merged as it is
}
