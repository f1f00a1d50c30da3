package main

import (
	"testing"

	"lazaret/internal/confine"
	"lazaret/internal/confine/confinetest"
)

func TestItIsConfined(t *testing.T) {
	confinetest.Check(t, func(string) confine.Policy { return confinement })
}
