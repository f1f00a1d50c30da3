package keeper

import "os"

// escalationPart starts no broker.
type escalationPart struct {
	noSteps
	k *keeper
}

func newEscalation(k *keeper) *escalationPart { return &escalationPart{k: k} }

func (*escalationPart) String() string { return "escalation" }

// approverChannel returns the approver's end of a new channel to the broker, or nil if there is no broker.
// gone is closed when that approver hangs up.
func (*escalationPart) approverChannel(gone <-chan struct{}) (*os.File, error) { return nil, nil }

// suspend runs before the sandbox is frozen, and resume before it thaws.
func (*escalationPart) suspend()      {}
func (*escalationPart) resume() error { return nil }

func removeEscalation(*journal) error { return nil }
