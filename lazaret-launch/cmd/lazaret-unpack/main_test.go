package main

import (
	"net"
	"os"
	"testing"

	"lazaret/internal/confine/confinetest"
	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/transfer/unpack"
)

func TestItIsConfined(t *testing.T) {
	begin := func(caller *net.UnixConn, draft *os.File) error {
		return wire.New[unpack.Report, unpack.Job](caller, unpack.MaxFrame).Send(unpack.Job{}, draft)
	}
	confinetest.Check(t, confinetest.Program{Run: run, Begin: begin})
}
