package keeper

import "os"

// networkPart leaves the sandbox's network namespace without a link.
type networkPart struct {
	noSteps
	k *keeper
}

func newNetwork(k *keeper) *networkPart { return &networkPart{k: k} }

func (*networkPart) String() string { return "network" }

// approverChannel returns the approver's end of a new channel to the router, or nil if the router asks nothing.
// gone is closed when that approver hangs up.
func (*networkPart) approverChannel(gone <-chan struct{}) (*os.File, error) { return nil, nil }
