package main

import (
	"github.com/spf13/cobra"

	"lazaret/lazaret-launch/internal/inside"
)

func execPlumbing(runDir, id string, argv []string) error {
	return inside.Main(append([]string{runDir, id}, argv...))
}

func probeCommand(*app) *cobra.Command { return &cobra.Command{Use: "__probe", Hidden: true} }
