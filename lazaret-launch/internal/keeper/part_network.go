package keeper

import (
	"context"
	"os"

	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/keeperinit"
	"lazaret/lazaret-launch/internal/console"
	"lazaret/lazaret-launch/internal/network"
	"lazaret/lazaret-launch/internal/network/veth"
	"lazaret/lazaret-launch/internal/restart"
	"lazaret/lazaret-launch/internal/runtime/stage"
	"lazaret/policy/egress"
)

// networkPart runs the link and the router.
type networkPart struct {
	noSteps
	launch
	stage  *stage.Stage
	env    *environment
	health *health
	init   func() *console.Init // the sandbox's

	sidecar *network.Sidecar // nil unless prepare succeeded
}

func (n *networkPart) prepare(context.Context) (err error) {
	n.sidecar, err = network.Start(network.Config{
		Egress: n.plan.Egress, Dirs: n.dirs, Tools: n.tools, Stage: n.stage, Setenv: n.env.set,
		Origin: n.origin(), Changed: n.changed, EditsResolvConf: true,
	})
	if err == nil {
		_, err = veth.Make(n.stage, 0) // while the other parts prepare
	}
	return err
}

func (n *networkPart) changed(change restart.Change) {
	n.health.changed(service{"network", n.approverChannel, clientkeeper.Reply{Router: true}}, change)
}

// allow opens a name that the user has allowed in the approver.
func (n *networkPart) allow(entry string) error {
	domain, err := egress.ParseDomain(entry)
	if err != nil {
		return err
	}
	return n.sidecar.Allow(domain)
}

func (n *networkPart) ready(ctx context.Context) error {
	n.init().SetPorts(keeperinit.Ports{Hub: egress.Hub4, Host: n.plan.Egress.HostPorts})
	return n.sidecar.Ready(ctx)
}

// approverChannel returns the approver's end of a new channel to the router, or nil if the router asks nothing.
// The router sees for itself when that approver hangs up.
func (n *networkPart) approverChannel() (*os.File, error) { return n.sidecar.ApproverChannel() }

func (n *networkPart) report() []string {
	if n.sidecar == nil {
		return nil
	}
	return n.sidecar.Stop()
}

func (n *networkPart) release() {
	if n.sidecar != nil {
		n.sidecar.Close()
	}
}
