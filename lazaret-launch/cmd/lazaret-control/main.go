// Lazaret-control runs the verbs on sandboxes that exist: ps, show, logs, wait, log, send and stop.
//
// It trusts the launcher that it replaces. It holds no secret, reads no configuration, and starts no sandbox. What
// sandboxes printed or reported it reads from the state directory, and escapes. It has the user's rights, so its loss
// would cost everything.
//
//go:debug updatemaxprocs=0
package main

import (
	"lazaret/lazaret-launch/internal/controlverb"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/proto/launchcontrol"
)

func main() { helper.Main(launchcontrol.Program, controlverb.Main) }
