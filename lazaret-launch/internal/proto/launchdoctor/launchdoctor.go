// Package launchdoctor is what passes between the launcher and lazaret-doctor. Both are the user's own processes.
package launchdoctor

import (
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/helper/child"
)

const (
	// Program is the helper's name.
	Program = "lazaret-doctor"
	// AskDoctor is the hint of an error whose fix is not known.
	AskDoctor = "run: lazaret-launch doctor"
)

// Visit is the one argument, in JSON, with which the launcher becomes the doctor.
type Visit struct {
	Dirs     dirs.Dirs `json:"dirs"`
	DataRoot string    `json:"data_root"`
}

// Complaint is the error of a failed launch. A clientkeeper.Reply answers it.
type Complaint struct {
	Dirs  dirs.Dirs `json:"dirs"`
	Error string    `json:"error"`
	Hint  string    `json:"hint"`
}

// Explain replaces a raw failure to start with the doctor's advice. One that already names its fix stays as it is.
func Explain(d dirs.Dirs, failure error) error {
	hint := fail.HintOf(failure)
	if failure == nil || hint != "" && !strings.Contains(hint, AskDoctor) {
		return failure
	}
	complaint := Complaint{Dirs: d, Error: failure.Error(), Hint: hint}
	advice, err := child.Ask[clientkeeper.Reply](d, Program, clientkeeper.MaxFrame, complaint)
	if err != nil || advice.Error == complaint.Error {
		return fail.Hint(failure, advice.Hint)
	}
	return advice.Err()
}
