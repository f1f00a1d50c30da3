// Package config reads the layers of configuration and turns one profile into a plan.
//
// It treats every file as hostile while parsing it, and every host path as something that a sandbox may have
// tampered with. Whether a project's file may be applied is the caller's decision (see package trust).
package config

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/policy/egress"
)

// The names of the two files that are found without being named.
const (
	UserFile    = "config.toml"  // in the user's configuration directory
	ProjectFile = "lazaret.toml" // at the top of the project
)

// Config is the result of the layers applied so far. Tokens and env: values are not expanded yet, so it holds
// nothing from the host's environment.
type Config struct {
	dataRoot     setting
	defaultAllow []netip.Prefix
	defaultDeny  []netip.Prefix
	domains      []string
	escalation   bool
	socketDir    setting
	autoPrefix   []string
	autoExact    []string
	timeout      time.Duration
	notify       []string
	tasks        plan.Tasks
	project      projectSection
	leftOut      *Config             // see KeepRestrictions
	tables       map[string][]value  // what each layer says about each profile, lowest first
	profiles     map[string]*profile // worked out from tables; a profile is replaced, never changed
}

// setting is a text that can still be refused when a plan is made, so it remembers where it was written.
type setting struct {
	text string
	at   place
}

// additions are the keys that a profile and [project] have in common.
type additions struct {
	env         map[string]string
	envFiles    map[string]string // the layer that set each variable; it is replaced, never changed
	path        []string
	ports       []plan.Port
	hostPorts   []plan.Port
	domains     []string
	hide        []string
	reveal      []string
	copy        []string
	sandboxDirs []string
	docker      bool
}

type profile struct {
	additions
	extends      string
	image        string
	imageFile    string // the layer that set image
	hostname     string
	sandboxFiles []string
	build        *plan.Build
	command      []string
	taskArgs     []string
	followUpArgs []string
	workspace    string
	persistent   []string
	scope        string
	limits       plan.Limits
	egress       string
	allow        []egress.AddressRule
	login        string
	secrets      map[string]secret
	files        map[string]string
	volumes      []volume
}

type secret struct {
	from    setting // "env:NAME", or "command:..."
	domains []string
	setup   bool
}

type volume struct {
	host      setting
	container setting
	readOnly  bool
	relabel   string
}

func newProfile() *profile {
	return &profile{
		additions: additions{env: map[string]string{}},
		taskArgs:  []string{plan.TaskToken}, followUpArgs: []string{plan.TaskToken},
		workspace: "in-place", scope: plan.ScopeSandbox, egress: "default",
		secrets: map[string]secret{}, files: map[string]string{},
	}
}

// clone shares the slices, since a layer replaces them whole.
func (p *profile) clone() *profile {
	clone := *p
	clone.env = maps.Clone(p.env)
	clone.secrets = maps.Clone(p.secrets)
	clone.files = maps.Clone(p.files)
	return &clone
}

// Clone returns a copy to which further layers can be applied.
func (c *Config) Clone() *Config {
	clone := *c
	clone.tables = maps.Clone(c.tables)
	clone.profiles = maps.Clone(c.profiles)
	clone.project.env = maps.Clone(c.project.env)
	clone.project.services = maps.Clone(c.project.services)
	return &clone
}

// Profiles lists the profiles' names in order.
func (c *Config) Profiles() []string { return slices.Sorted(maps.Keys(c.profiles)) }

func (c *Config) profile(name string) (*profile, error) {
	if p, ok := c.profiles[name]; ok {
		return p, nil
	}
	hint, plausible := profileHint(name, c.Profiles())
	if err := plan.CheckName("profile", name); err != nil && !plausible {
		return nil, fail.Hint(err, hint)
	}
	return nil, fail.New("there is no profile named "+escape.Quote(name), hint)
}

// profileHint is for a name that is not among profiles. It also says whether the name could be a slip for one.
func profileHint(name string, profiles []string) (hint string, plausible bool) {
	hint = "the profiles are " + strings.Join(profiles, ", ")
	near, plausible := nearest(name, profiles)
	if plausible {
		hint = fmt.Sprintf("did you mean %s? (%s)", near, hint)
	}
	return hint, plausible
}
