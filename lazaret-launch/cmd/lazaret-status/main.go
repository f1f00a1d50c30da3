// Lazaret-status runs the verbs that show what is recorded of sandboxes: ps, show, logs, wait and log.
//
// It trusts the launcher that it replaces. It holds no secret, reads no configuration, and starts no sandbox. What
// sandboxes printed or reported it reads from the state directory, and escapes. It has the user's rights, so its loss
// would cost everything.
//
//go:debug updatemaxprocs=0
package main

import (
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/proto/launchstatus"
	"lazaret/lazaret-launch/internal/statusverb"
)

func main() { helper.Main(launchstatus.Program, statusverb.Main) }
