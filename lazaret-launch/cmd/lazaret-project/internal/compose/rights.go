package compose

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
)

// held are the capabilities of root in a sandbox.
var held = map[string]int{
	"CHOWN": unix.CAP_CHOWN, "DAC_OVERRIDE": unix.CAP_DAC_OVERRIDE, "FOWNER": unix.CAP_FOWNER,
	"FSETID": unix.CAP_FSETID, "KILL": unix.CAP_KILL, "NET_BIND_SERVICE": unix.CAP_NET_BIND_SERVICE,
	"SETFCAP": unix.CAP_SETFCAP, "SETGID": unix.CAP_SETGID, "SETPCAP": unix.CAP_SETPCAP, "SETUID": unix.CAP_SETUID,
	"SYS_CHROOT": unix.CAP_SYS_CHROOT, "AUDIT_WRITE": unix.CAP_AUDIT_WRITE, "SYS_PTRACE": unix.CAP_SYS_PTRACE,
}

func capabilityName(written string) string {
	return strings.TrimPrefix(strings.ToUpper(written), "CAP_")
}

// HasCapabilities reports whether root in a sandbox has all of these anyway.
func HasCapabilities(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		_, isHeld := held[capabilityName(name)]
		return !isHeld
	})
}

func widens(securityOption string) bool {
	return !strings.HasPrefix(securityOption, "no-new-privileges")
}

// rightsOf follows Docker: cap_add outranks cap_drop, but for its ALL, and privileged outranks both.
func rightsOf(s *loaded) plan.Rights {
	lists := func(list []string, name string) bool {
		return slices.ContainsFunc(list, func(written string) bool { return capabilityName(written) == name })
	}
	rights := plan.Rights{Groups: s.GroupAdd}
	for _, name := range slices.Sorted(maps.Keys(held)) {
		isDropped := lists(s.CapDrop, name) || lists(s.CapDrop, "ALL") && !lists(s.CapAdd, "ALL")
		if isDropped && !lists(s.CapAdd, name) && !s.Privileged {
			rights.Dropped = append(rights.Dropped, held[name])
		}
	}
	rights.NoNewPrivileges = slices.ContainsFunc(s.SecurityOpt, func(option string) bool {
		return !widens(option) && !strings.HasSuffix(option, "false")
	})
	return rights
}

func ulimitsOf(s *loaded) []plan.Ulimit {
	var limits []plan.Ulimit
	for _, name := range proto.Ulimits {
		if limit := s.Ulimits[name]; limit != nil {
			soft, hard := cmp.Or(limit.Single, limit.Soft), cmp.Or(limit.Single, limit.Hard)
			limits = append(limits, plan.Ulimit{Name: name, Soft: asNumber(name, soft), Hard: asNumber(name, hard)})
		}
	}
	return limits
}

// asNumber spells out "no limit", for which Podman 5 would put the host's own.
func asNumber(name string, limit int) int {
	switch {
	case limit >= 0:
		return limit
	case name == "nofile": // Linux's own ceiling, since programs size tables by it
		return 1 << 20
	}
	return math.MaxInt
}
