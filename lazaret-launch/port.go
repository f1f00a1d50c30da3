package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/cli"
)

func portCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "port NAME [HOSTPORT:]PORT",
		Short:             "Publish a port of a running sandbox on the host's loopback",
		Args:              operands(2, 2),
		ValidArgsFunction: completeFirst(a.runningNames),
		RunE: func(_ *cobra.Command, args []string) error {
			port, err := plan.ParsePort(args[1])
			if err != nil {
				return cli.UsageError{Err: err}
			}
			return a.call(args[0], clientkeeper.Request{Publish: &clientkeeper.Publish{Port: port}},
				fmt.Sprintf("localhost:%d now leads to port %d of %s", port.Host, port.Inner, args[0]))
		},
	}
}
