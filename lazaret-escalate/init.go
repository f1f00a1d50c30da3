package main

import (
	"os"

	"lazaret/internal/fail"
	"lazaret/lazaret-escalate/internal/sandboxinit"
)

// runInit is the sandbox's first process. It does not return.
func runInit() {
	if err := sandboxinit.Main(); err != nil {
		fail.Print(os.Stderr, "lazaret", err)
		os.Exit(fail.ExitLazaret)
	}
	os.Exit(0)
}
