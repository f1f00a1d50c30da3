package compose

import (
	"maps"
	"slices"
	"strings"
)

// In extra_hosts, hostGateway stands for the host. A sandbox finds its host_ports on its loopback.
const hostGateway, ownHost = "host-gateway", "127.0.0.1"

// OwnHostLine is the line for a sandbox's /etc/hosts that gives name an address.
func OwnHostLine(name, address string) string { return hostLine(name, address, ownHost) }

func hostLine(name, address, host string) string {
	return strings.Replace(address, hostGateway, host, 1) + " " + name + "\n"
}

// hostsOf returns lines for /etc/hosts.
func hostsOf(s *loaded, host string) string {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.ExtraHosts)) {
		for _, address := range s.ExtraHosts[name] {
			lines.WriteString(hostLine(name, address, host))
		}
	}
	return lines.String()
}

// resolverOf returns lines for /etc/resolv.conf.
func resolverOf(s *loaded) (lines string) {
	if words := strings.Fields(strings.Join(s.DNSSearch, " ")); len(words) > 0 {
		lines += "search " + strings.Join(words, " ") + "\n"
	}
	if words := strings.Fields(strings.Join(s.DNSOpts, " ")); len(words) > 0 {
		lines += "options " + strings.Join(words, " ") + "\n"
	}
	return lines
}

func aliases(s *loaded, active map[string]*loaded) []string {
	names := []string{s.Hostname, s.ContainerName}
	for _, network := range s.Networks {
		if network != nil {
			names = append(names, network.Aliases...)
		}
	}
	for _, other := range active {
		for _, link := range other.Links {
			if alias, ok := strings.CutPrefix(link, s.Name+":"); ok {
				names = append(names, alias)
			}
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" || name == s.Name })
}
