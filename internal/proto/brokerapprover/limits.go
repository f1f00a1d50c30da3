package brokerapprover

import "lazaret/internal/proto/agentbroker"

// The largest frame in each direction, in bytes.
const (
	// MaxToApprover holds a command in base64, and a justification with every byte escaped.
	MaxToApprover = 192 << 10
	// MaxFromApprover holds output in base64, and a message.
	MaxFromApprover = (agentbroker.MaxStdout+agentbroker.MaxStderr)*4/3 + (256 << 10)
)
