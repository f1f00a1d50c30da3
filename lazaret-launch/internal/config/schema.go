package config

import "lazaret/policy/egress"

const (
	inProfile          = "[profiles.NAME]"
	inProfileOrProject = "[profiles.NAME] or [project]"
)

// sectionOf helps with a valid key under the wrong heading.
var sectionOf = map[string]string{
	"data_root":     "[storage]",
	"default_allow": "[network]", "default_deny": "[network]",
	"allow_domains": "[network], " + inProfileOrProject,
	"socket_dir":    "[escalation]", "auto_approve": "[escalation]", "auto_approve_exact": "[escalation]",
	"notify":       "[escalation]",
	"allow_egress": inProfile, "egress": inProfile, "volumes": inProfile, "persistent_dirs": inProfile,
	"hostname": inProfile, "workspace": inProfile, "login": inProfile, "sandbox_files": inProfile,
	"extends": inProfile, "limits": inProfile, "scope": inProfile, "secrets": inProfile,
	"image": inProfileOrProject, "env": inProfileOrProject, "ports": inProfileOrProject, "hide": inProfileOrProject,
	"copy": inProfileOrProject, "host_ports": inProfileOrProject, "sandbox_dirs": inProfileOrProject,
	"reveal": inProfileOrProject, "docker": inProfileOrProject,
	"dockerfile": "[project]", "devcontainer": "[project]", "setup": "[project]", "setup_inputs": "[project]",
	"services": "[project]", "compose": "[project]", "skip": "[project]", "test": "[project]",
	"parallel": "[tasks]", "retries": "[tasks]",
}

// Apply lays one file over c: tables merge key by key, arrays and scalars replace. After an error c is unusable.
func (c *Config) Apply(file File) error {
	root, err := parse(file.Path, file.Data)
	if err != nil {
		return err
	}
	return c.applyDocument(root)
}

func (c *Config) applyDocument(root value) error {
	root.table(keys{
		"storage":    c.applyStorage,
		"network":    c.applyNetwork,
		"escalation": c.applyEscalation,
		"tasks":      c.applyTasks,
		"project":    c.project.apply,
		"profiles":   c.applyProfiles,
	})
	return root.doc.err()
}

func (c *Config) applyStorage(v value) {
	v.table(keys{"data_root": func(v value) { c.dataRoot = setting{one(v, parseDataRoot), v.place} }})
}

func (c *Config) applyNetwork(v value) {
	v.table(keys{
		"default_allow": func(v value) { c.defaultAllow = list(v, c.defaultAllow, egress.ParsePrefix) },
		"default_deny":  func(v value) { c.defaultDeny = list(v, c.defaultDeny, egress.ParsePrefix) },
		"allow_domains": func(v value) { c.domains = list(v, c.domains, parseAllowedDomain) },
	})
}

func (c *Config) applyEscalation(v value) {
	v.table(keys{
		"enabled":            func(v value) { c.escalation = v.boolean() },
		"socket_dir":         func(v value) { c.socketDir = setting{one(v, parseOwnDir), v.place} },
		"auto_approve":       func(v value) { c.autoPrefix = list(v, c.autoPrefix, parsePrefixRule) },
		"auto_approve_exact": func(v value) { c.autoExact = list(v, c.autoExact, parseExactRule) },
		"timeout":            func(v value) { c.timeout = readTimeout(v) },
		"notify":             func(v value) { c.notify = readProgram(v, c.notify) },
	})
}
