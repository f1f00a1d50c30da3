package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
)

const maxName = 32

// CheckName refuses a name that would not be safe in a path, a branch name or a container name.
// kind is "profile" or "sandbox".
func CheckName(kind, name string) error {
	minName := 1
	if kind == "profile" {
		minName = 2
	}
	const nameBytes = "abcdefghijklmnopqrstuvwxyz0123456789_-"
	if len(name) < minName || len(name) > maxName || strings.Trim(name, nameBytes) != "" {
		return fail.New(fmt.Sprintf("%s is not a valid %s name", escape.Quote(name), kind),
			fmt.Sprintf("use %d to %d of a-z, 0-9, _ and -", minName, maxName))
	}
	return nil
}

// NumberedName is the name of a profile's nth sandbox. A long profile gives way to the number.
func NumberedName(profile string, n int) string {
	if n == 1 {
		return profile
	}
	return SuffixedName(profile, fmt.Sprint("-", n))
}

// SuffixedName is a valid name of a sandbox, however long the profile's is.
func SuffixedName(profile, suffix string) string {
	return profile[:min(len(profile), maxName-len(suffix))] + suffix
}

// ParsePort reads [HOSTPORT:]PORT.
func ParsePort(text string) (Port, error) {
	host, inner, both := strings.Cut(text, ":")
	if !both {
		inner = host
	}
	h, hostErr := strconv.ParseUint(host, 10, 16)
	i, innerErr := strconv.ParseUint(inner, 10, 16)
	if hostErr != nil || innerErr != nil || h == 0 || i == 0 {
		return Port{}, fail.New(escape.Quote(text)+" is not a port",
			"write PORT or HOSTPORT:PORT, each from 1 to 65535; ports are TCP, and bound on the host's loopback only")
	}
	return Port{Host: uint16(h), Inner: uint16(i)}, nil
}

func (p Port) String() string { return fmt.Sprintf("%d:%d", p.Host, p.Inner) }

// SharesInner reports whether both ports are the same one inside the sandbox.
func (p Port) SharesInner(other Port) bool { return p.Inner == other.Inner }

// CheckPorts refuses a port inside the sandbox that is given two meanings.
func (p *Plan) CheckPorts() error {
	for i, port := range p.Egress.HostPorts {
		if slices.ContainsFunc(p.Ports, port.SharesInner) {
			return fail.New(fmt.Sprintf("port %d is both published and in host_ports", port.Inner),
				"keep one: a published port leads to a server in the sandbox, and host_ports to one on the host")
		}
		if slices.ContainsFunc(p.Egress.HostPorts[:i], port.SharesInner) {
			return fail.New(fmt.Sprintf("host_ports puts two ports of the host on the sandbox's port %d", port.Inner),
				"give each its own, as HOSTPORT:PORT")
		}
	}
	return nil
}

// SetCommand applies the words after "--". They replace the profile's command, unless the first is a flag or
// appendArgs is set: then they are further arguments for it.
func (p *Plan) SetCommand(words []string, appendArgs bool) error {
	switch {
	case len(words) == 0:
	case !appendArgs && !strings.HasPrefix(words[0], "-"):
		p.Command = words
	case len(p.Command) == 0:
		return fail.New(fmt.Sprintf("profile %s has no command to add %s to", p.Profile, escape.Quote(words[0])),
			fmt.Sprintf("give the whole command after --, or set profiles.%s.command", p.Profile))
	default:
		p.Command = slices.Concat(p.Command, words)
	}
	return nil
}
