package clientkeeper

import "errors"

// ErrKeeperLost means that the keeper went away without an exit status.
var ErrKeeperLost = errors.New("the sandbox's keeper ended unexpectedly")
