// Package admit refuses a set of services that could not run together.
package admit

import (
	"fmt"
	"slices"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/services/roster"
	"lazaret/policy/subpath"
)

// Check refuses a set of services that cannot run together beside a sandbox with these host_ports.
func Check(services []plan.Service, hostPorts []plan.Port) error {
	if len(services) > plan.MostServices {
		return fail.New(fmt.Sprintf("there are %d services, and the limit is %d", len(services), plan.MostServices),
			"leave some out with project.skip")
	}
	for _, check := range []func([]plan.Service) error{checkNames, checkDirectories, checkOrder} {
		if err := check(services); err != nil {
			return err
		}
	}
	return checkPorts(services, hostPorts)
}

func checkNames(services []plan.Service) error {
	seen := map[string]bool{}
	for _, s := range services {
		for _, name := range s.Names() {
			if !roster.HostName.MatchString(name) {
				return fail.New(escape.Quote(name)+" cannot be the name of a service",
					"use letters, digits, _, . and -")
			}
		}
		if seen[s.Name] {
			return fail.New("two services are named "+s.Name, "remove it from lazaret.toml or from the compose file")
		}
		seen[s.Name] = true
	}
	return nil
}

func checkDirectories(services []plan.Service) error {
	for _, s := range services {
		dirs := slices.Concat(s.Kept, s.Fresh)
		for _, m := range s.Mounts {
			dirs = append(dirs, m.Target)
		}
		for _, dir := range dirs {
			if dir == "/" || subpath.Within(dir, plan.RunDir) {
				return fail.New("service "+s.Name+" cannot have a volume at "+escape.Text(dir), "choose another place")
			}
		}
	}
	return nil
}

// checkOrder takes away, round by round, the services that wait for none that is left.
func checkOrder(services []plan.Service) error {
	for left := slices.Clone(services); len(left) > 0; {
		waits := func(s plan.Service) bool {
			comesFirst := func(other plan.Service) bool { return slices.Contains(s.After, other.Name) }
			return slices.ContainsFunc(left, comesFirst)
		}
		next := slices.DeleteFunc(slices.Clone(left), func(s plan.Service) bool { return !waits(s) })
		if len(next) == len(left) {
			return fail.New("service "+left[0].Name+" would wait for ever: depends_on goes round in a circle",
				"remove one of the dependencies")
		}
		left = next
	}
	return nil
}

func checkPorts(services []plan.Service, hostPorts []plan.Port) error {
	takers := map[uint16]string{}
	for _, port := range hostPorts {
		takers[port.Inner] = "host_ports"
	}
	for _, s := range services {
		me := "service " + s.Name
		for _, port := range s.Ports {
			if taker, taken := takers[port.Host]; taken && taker != me {
				return fail.New(fmt.Sprintf("%s and %s both want port %d of localhost", taker, me, port.Host),
					"publish one of them on another port, or leave one out with project.skip")
			}
			takers[port.Host] = me
		}
	}
	return nil
}
