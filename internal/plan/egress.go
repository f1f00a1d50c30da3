package plan

import (
	"slices"

	"lazaret/policy/egress"
)

// ForSetup returns the rules for a project's set-up and builds, which run the install scripts of strangers. They get no
// port of the host, and only the secrets that are meant for them.
func (e Egress) ForSetup() Egress {
	e.HostPorts = nil
	e.Domains = egress.ForInstalling(e.Mode, e.Domains)
	e.Secrets = slices.DeleteFunc(slices.Clone(e.Secrets), func(s Secret) bool { return !s.Setup })
	return e
}
