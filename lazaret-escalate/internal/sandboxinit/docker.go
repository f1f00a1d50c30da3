package sandboxinit

import (
	"fmt"
	"os"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-escalate/internal/docker"
)

// offerDocker gives the sandbox's engine, if it has one, the variables of its own command. That command's streams
// are in files, and stderr is the last.
func (s *supervisor) offerDocker(command clientkeeper.Command, files []*os.File) {
	var err error
	if s.docker, err = docker.Listen(environment(os.Environ(), command.Env)); err != nil && len(files) > 0 {
		fail.Print(files[len(files)-1], "lazaret", fmt.Errorf("the sandbox has no Docker engine: %w", err))
	}
}
