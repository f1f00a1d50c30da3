// Lazaret-task sees one task through: it waits for its turn, has a keeper run the agent, ends that if it overruns or
// hangs, waits out a usage limit, has the project's tests run, and sends their failure back to the agent.
//
// It trusts the launcher that starts it, and the keepers' records. It holds the profile's secrets for as long as the
// task lasts, and has all of the user's rights. Of a sandbox it reads only the end of the tests' output, which it
// escapes and stores, and the time at which the agent says that a limit lifts.
//
//go:debug updatemaxprocs=0
package main

import (
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/proto/launchtask"
	"lazaret/lazaret-launch/internal/taskrun"
)

func main() { helper.Main(launchtask.Program, func([]string) error { return taskrun.Main() }) }
