package config

import (
	_ "embed"
	"net/netip"
	"time"

	"lazaret/internal/dirs"
	"lazaret/internal/plan"
)

// Starter is the file that init writes. It is all comments.
//
//go:embed starter.toml
var Starter string

// defaultBase is a short name, which Podman's own table of aliases resolves.
const defaultBase = "debian:13"

// Builtin returns the lowest layer. It is written in Go so that a launch with no files parses nothing;
// example.toml spells it out, and a test keeps the two in step.
func Builtin(d dirs.Dirs) *Config {
	shell := newProfile()
	shell.image, shell.persistent = plan.HostImage, []string{plan.Home}
	profiles := map[string]*profile{}
	profiles["shell"] = shell
	return &Config{
		dataRoot:     setting{text: d.Data},
		defaultAllow: prefixes("0.0.0.0/0", "::/0"),
		defaultDeny: prefixes("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "169.254.0.0/16", "224.0.0.0/4",
			"fc00::/7", "fe80::/10", "ff00::/8"),
		escalation: true,
		socketDir:  setting{text: d.Run},
		timeout:    10 * time.Minute,
		profiles:   profiles,
	}
}

func prefixes(texts ...string) []netip.Prefix {
	all := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		all[i] = netip.MustParsePrefix(text)
	}
	return all
}
