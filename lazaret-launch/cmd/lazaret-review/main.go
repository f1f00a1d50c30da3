// Lazaret-review runs the verbs that look at a sandbox's work or take it: diff, merge, undo, discard and the like.
//
// It trusts the launcher that it replaces, and the user's repository. It holds no secret and reads no configuration.
// It has the user's rights, because it changes the user's files, so its loss would cost everything. Its git is
// confined wherever that reads what a sandbox made.
//
//go:debug updatemaxprocs=0
package main

import (
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/workverb"
)

func main() { helper.Main(launchreview.Program, workverb.Main) }
