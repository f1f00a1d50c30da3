package outcome

// Candidate is what a merge would produce.
type Candidate struct {
	Head   string `json:"head"` // the user's commit, or ""
	Branch string `json:"branch,omitempty"`
	Tip    string `json:"tip"`    // the agent's
	Commit string `json:"commit"` // one that holds Tree
	Tree   string `json:"tree"`
	// TestFiles names some of the tests, and of the files that say how they run, which it changes or deletes.
	TestFiles []string `json:"test_files,omitempty"`
}
