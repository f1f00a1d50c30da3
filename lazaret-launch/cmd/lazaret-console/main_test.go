package main

import (
	"testing"

	"lazaret/internal/confine/confinetest"
)

func TestItIsConfined(t *testing.T) {
	confinetest.Check(t, confinetest.Program{Run: run, Args: []string{"mute"}})
}
