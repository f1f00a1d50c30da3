// Package launchsurvey is what passes between the launcher and lazaret-survey: one Question, and its Answer.
package launchsurvey

import (
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/helper/child"
)

const (
	// Program is the helper's name.
	Program = "lazaret-survey"
	// MaxFrame bounds both messages.
	MaxFrame = 1 << 20
)

// Question asks what a project has.
type Question struct {
	Dirs    dirs.Dirs `json:"dirs"`
	Root    []byte    `json:"root"`    // bytes, since a path need not be UTF-8
	Propose bool      `json:"propose"` // also write its settings
}

// Answer is empty if there is nothing to propose.
type Answer struct {
	Files    []string `json:"files"`    // those that gave something away
	Settings string   `json:"settings"` // the text of a lazaret.toml
}

// Ask starts the program.
func Ask(question Question) (Answer, error) {
	return child.Ask[Answer](question.Dirs, Program, MaxFrame, question)
}
