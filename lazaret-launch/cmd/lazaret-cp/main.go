// Lazaret-cp copies a file or directory into or out of a sandbox.
//
// It trusts the launcher that it replaces. It holds no secret, reads no configuration and runs no git. It has the
// user's rights, because it reads and writes the files that the user names, so its loss would cost everything. What
// comes out of a sandbox is unpacked by lazaret-unpack, which is confined.
//
//go:debug updatemaxprocs=0
package main

import (
	"lazaret/lazaret-launch/internal/cpverb"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/proto/launchreview"
)

func main() { helper.Main(launchreview.CopyProgram, cpverb.Main) }
