package environment

import (
	_ "embed"

	"lazaret/internal/plan"
)

//go:embed start.sh
var startScript string

// WithStart returns a command that runs the toolchain's start command first, if it has one.
func WithStart(t *plan.Toolchain, command []string) []string {
	if t == nil || t.Start == "" {
		return command
	}
	return append([]string{"/bin/sh", "-c", startScript, "start.sh", t.Start}, command...)
}
