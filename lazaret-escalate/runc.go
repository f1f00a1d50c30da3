package main

import (
	"os"

	"lazaret/internal/fail"
	"lazaret/lazaret-escalate/internal/docker"
)

// runRunc is the Docker engine's runc. It does not return.
func runRunc() {
	fail.Print(os.Stderr, "lazaret", docker.Runc(os.Args[1:]))
	os.Exit(fail.ExitLazaret)
}
