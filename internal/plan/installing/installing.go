// Package installing narrows a launch's network for the steps that install things.
package installing

import (
	"slices"

	"lazaret/internal/plan"
	"lazaret/policy/egress"
)

// Egress returns the rules for a project's set-up and builds, which run the install scripts of strangers. They get no
// port of the host, and only the secrets that are meant for them.
func Egress(e plan.Egress) plan.Egress {
	e.HostPorts = nil
	e.Domains = egress.ForInstalling(e.Mode, e.Domains)
	e.Secrets = slices.DeleteFunc(slices.Clone(e.Secrets), func(s plan.Secret) bool { return !s.Setup })
	return e
}
