package clientkeeper

// SetupDue is the error of a sandbox that did not start, because the project's set-up must run first.
type SetupDue struct {
	Name  string `json:"name"`   // the sandbox's
	IsNew bool   `json:"is_new"` // it has nothing yet, so it could start from a shared result
}

func (d SetupDue) Error() string { return "the set-up must run before " + d.Name }
