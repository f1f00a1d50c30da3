// Lazaret-work looks after one running sandbox's workspace: its private git directory, the guard over the user's
// files, and the save for undo.
//
// It trusts the keeper that started it, and the user's repository. It holds no secret and reads no configuration.
// It has the keeper's rights, because it changes the user's refs and takes back files of subordinate ids, so its loss
// would cost everything. Its git is confined wherever that reads what a sandbox made.
//
//go:debug updatemaxprocs=0
package main

import (
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/inside"
	"lazaret/lazaret-launch/internal/proto/keeperwork"
	"lazaret/lazaret-launch/internal/workserver"
)

func main() { helper.Main(keeperwork.Program, run) }

func run(args []string) error {
	switch {
	case len(args) == 0:
		return workserver.Serve()
	case args[0] == helper.ExecMode:
		return inside.Main(args[1:])
	}
	return workserver.AnswerDescent()
}
