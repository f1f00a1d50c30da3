// Package roster is what several programs know of services: their names, and where their output is kept.
package roster

import (
	"fmt"
	"regexp"
	"strings"
)

// HostName is what may go in /etc/hosts, in a container's name and in a file's.
var HostName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]{0,62}$`)

// WithSkipAdvice adds to a hint how to go on without a service of a compose file.
func WithSkipAdvice(hint, service string) string {
	advice := fmt.Sprintf("to leave it out, add under [project] in lazaret.toml: skip = [%q]", service)
	return strings.TrimSpace(hint + "\n" + advice)
}
