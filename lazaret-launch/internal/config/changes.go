package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/plan"
	"lazaret/policy/egress"
)

// What a change can do to the user, in the words of the trust prompt.
const (
	runsCommands    = "runs host commands without asking"
	asksForCommands = "turns host commands on, with your rules"
	writesFiles     = "lets the sandbox write your own files"
	mountsPaths     = "mounts host paths"
	readsHostEnv    = "reads your environment variables"
	usesLogin       = "lets the sandbox use this profile's login"
	opensNetwork    = "changes what the network allows"
	movesStorage    = "moves Lazaret's own files"
	picksPrograms   = "changes which programs can use the agent's key or login"
	reachesHost     = "lets the sandbox reach servers on this machine"
	copiesFiles     = "gives the sandbox copies of your files, which may hold secrets"
	showsFiles      = "shows the sandbox files that were hidden"
	sharesInProject = "lets each sandbox change the tools and settings of the project's others"
	sharesLayers    = "shares installed tools and settings with your other projects"
	changesLimits   = "changes how much of this machine a sandbox may use"
	runsOwnCode     = "runs the project's own programs in a sandbox"
	runsCompose     = "runs the project's services in a sandbox; their ports answer there, not on the host"
	runsDocker      = "gives the sandbox a Docker engine of its own, and downloads from public registries"
)

// fact is one scalar, or one element of an array.
type fact struct {
	key   keyPath
	value string
	// The effect of gaining and of losing the fact.
	gained, lost string
}

// Change is one difference between two configurations. Its text is safe to print.
type Change struct {
	Added  bool
	Key    string
	Value  string
	Effect string // what it lets a sandbox do, if that deserves a warning
}

// Changes lists how after differs from before, by key.
func Changes(before, after *Config) []Change {
	var changes []Change
	collect := func(from, to []fact, added bool) {
		known := map[fact]bool{}
		for _, f := range from {
			known[f] = true
		}
		for _, f := range to {
			if !known[f] {
				known[f] = true
				change := Change{added, escape.Text(string(f.key)), f.value, f.lost}
				if added {
					change.Effect = f.gained
				}
				changes = append(changes, change)
			}
		}
	}
	old, current := before.facts(), after.facts()
	collect(current, old, false)
	collect(old, current, true)
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.Key, b.Key) })
	return changes
}

type factList []fact

func (l *factList) add(key keyPath, effect string, texts ...string) {
	for _, text := range texts {
		*l = append(*l, fact{key: key, value: escape.Quote(text), gained: effect})
	}
}

func (l *factList) addIfSet(key keyPath, effect, text string) {
	if text != "" {
		l.add(key, effect, text)
	}
}

// facts flattens c. Whatever Apply can set must appear here, or the trust prompt would hide it.
func (c *Config) facts() []fact {
	l := factList{{key: "escalation.enabled", value: strconv.FormatBool(c.escalation)}}
	if c.escalation {
		l[0].gained = asksForCommands
	}
	l.add("storage.data_root", movesStorage, c.dataRoot.text)
	l.add("network.default_allow", opensNetwork, mapped(c.defaultAllow, netip.Prefix.String)...)
	for _, prefix := range c.defaultDeny {
		l = append(l, fact{key: "network.default_deny", value: escape.Quote(prefix.String()), lost: opensNetwork})
	}
	l.add("network.allow_domains", opensNetwork, c.domains...)
	l.add("escalation.socket_dir", movesStorage, c.socketDir.text)
	l.add("escalation.auto_approve", runsCommands, c.autoPrefix...)
	l.add("escalation.auto_approve_exact", runsCommands, c.autoExact...)
	l.add("escalation.timeout", "", c.timeout.String())
	l.addCommand("escalation.notify", runsCommands, c.notify)
	l.addTasks(c.tasks)
	l.addProject(c.project)
	for _, name := range c.Profiles() {
		l.addProfile(keyPath("profiles").key(name), c.profiles[name])
	}
	return l
}

func (l *factList) addProfile(at keyPath, p *profile) {
	l.add(at.key("image"), picksPrograms, p.image)
	if p.build != nil {
		l.add(at.key("build").key("base"), picksPrograms, p.build.Base)
		l.add(at.key("build").key("package"), picksPrograms, p.build.Package)
		l.add(at.key("build").key("version"), picksPrograms, p.build.Version)
	}
	l.addIfSet(at.key("extends"), "", p.extends)
	l.addCommand(at.key("command"), picksPrograms, p.command)
	l.addTaskArgs(at.key("task_args"), p.taskArgs)
	l.addTaskArgs(at.key("follow_up_args"), p.followUpArgs)
	l.addChoice(at.key("workspace"), p.workspace, "branch", writesFiles)
	l.addScope(at.key("scope"), p.scope)
	l.add(at.key("persistent_dirs"), "", p.persistent...)
	l.add(at.key("sandbox_files"), "", p.sandboxFiles...)
	l.addIfSet(at.key("hostname"), "", p.hostname)
	l.addIfSet(at.key("login"), usesLogin, p.login)
	l.add(at.key("egress"), opensNetwork, p.egress)
	l.add(at.key("allow_egress"), opensNetwork, mapped(p.allow, egress.AddressRule.String)...)
	l.addLimits(at.key("limits"), p.limits)
	l.addAdditions(at, p.additions)
	for _, name := range slices.Sorted(maps.Keys(p.secrets)) {
		s := p.secrets[name]
		value := fmt.Sprintf("%s, sent to %s", escape.Quote(s.from.text), quoteAll(s.domains))
		if s.setup {
			value += ", also by the set-up and builds"
		}
		*l = append(*l, fact{key: at.key("secrets").key(name), value: value, gained: readsHostEnv})
	}
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		l.add(at.key("files").key(name), picksPrograms, p.files[name])
	}
	for _, v := range p.volumes {
		access := "read-write"
		if v.readOnly {
			access = "read-only"
		}
		if v.relabel != "" {
			access += " (" + v.relabel + " has no effect)"
		}
		value := fmt.Sprintf("%s at %s, %s", escape.Quote(v.host.text), escape.Quote(v.container.text), access)
		*l = append(*l, fact{key: at.key("volumes"), value: value, gained: mountsPaths})
	}
}

// addCommand keeps the words together, since their order matters.
func (l *factList) addCommand(key keyPath, effect string, words []string) {
	if len(words) > 0 {
		*l = append(*l, fact{key: key, value: quoteAll(words), gained: effect})
	}
}

func (l *factList) addTaskArgs(key keyPath, args []string) {
	if !slices.Equal(args, []string{plan.TaskToken}) {
		*l = append(*l, fact{key: key, value: quoteAll(args), gained: picksPrograms})
	}
}

// addChoice warns when a setting gives up the strict one of its choices.
func (l *factList) addChoice(key keyPath, chosen, strict, effect string) {
	f := fact{key: key, value: escape.Quote(chosen)}
	if chosen == strict {
		f.lost = effect
	}
	*l = append(*l, f)
}

func (l *factList) addScope(key keyPath, scope string) {
	effects := map[string]string{plan.ScopeProfile: sharesLayers, plan.ScopeProject: sharesInProject}
	*l = append(*l, fact{key: key, value: escape.Quote(scope), gained: effects[scope]})
}

func (l *factList) addLimits(at keyPath, limits plan.Limits) {
	add := func(key string, asked bool, text string) {
		if asked {
			*l = append(*l, fact{key: at.key(key), value: text, gained: changesLimits, lost: changesLimits})
		}
	}
	add("memory", limits.Memory != 0, plan.FormatSize(limits.Memory))
	add("cpus", limits.CPUs != 0, fmt.Sprint(limits.CPUs))
	add("processes", limits.Processes != 0, fmt.Sprint(limits.Processes))
	if limits.DiskReserve != nil {
		add("disk_reserve", true, plan.FormatSize(*limits.DiskReserve))
	}
}

func (l *factList) addAdditions(at keyPath, a additions) {
	l.add(at.key("allow_domains"), opensNetwork, a.domains...)
	l.add(at.key("ports"), opensNetwork, mapped(a.ports, plan.Port.String)...)
	l.add(at.key("host_ports"), reachesHost, mapped(a.hostPorts, plan.Port.String)...)
	l.add(at.key("copy"), copiesFiles, a.copy...)
	l.add(at.key("sandbox_dirs"), "", a.sandboxDirs...)
	l.addCommand(at.key("path"), picksPrograms, a.path)
	l.addHide(at.key("hide"), a.hide)
	l.addCommand(at.key("reveal"), showsFiles, a.reveal)
	l.addEnv(at.key("env"), a.env)
	if a.docker {
		*l = append(*l, fact{key: at.key("docker"), value: "true", gained: runsDocker})
	}
}

func (l *factList) addHide(key keyPath, patterns []string) {
	if slices.ContainsFunc(patterns, isException) {
		// With an exception among them, their order decides what is hidden.
		*l = append(*l, fact{key: key, value: quoteAll(patterns), gained: showsFiles, lost: showsFiles})
		return
	}
	for _, pattern := range patterns {
		*l = append(*l, fact{key: key, value: escape.Quote(pattern), lost: showsFiles})
	}
}

func (l *factList) addEnv(at keyPath, env map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		effect := ""
		if loadsCode(name) {
			effect = picksPrograms
		}
		if strings.HasPrefix(env[name], fromHost) {
			effect = readsHostEnv
		}
		l.add(at.key(name), effect, env[name])
	}
}

func (l *factList) addProject(p projectSection) {
	const at keyPath = "project"
	l.addIfSet(at.key(p.baseKey), picksPrograms, p.base)
	l.addIfSet(at.key("setup"), runsOwnCode, p.setup)
	l.addIfSet(at.key("test"), runsOwnCode, p.test)
	l.add(at.key("image_provides"), "", p.provides...)
	l.add(at.key("setup_inputs"), "", p.setupInputs...)
	l.add(at.key("compose"), runsCompose, p.compose...)
	for _, name := range p.skip {
		*l = append(*l, fact{key: at.key("skip"), value: escape.Quote(name), lost: runsOwnCode})
	}
	for _, name := range slices.Sorted(maps.Keys(p.services)) {
		s, at := p.services[name], at.key("services").key(name)
		l.add(at.key("image"), runsOwnCode, s.image)
		l.addCommand(at.key("command"), runsOwnCode, s.command)
		l.addCommand(at.key("ready"), runsOwnCode, s.ready)
		l.addEnv(at.key("env"), s.env)
	}
	l.addAdditions(at, p.additions)
}

// loadsCode knows the common variables that make a program run other code, or talk to another server.
func loadsCode(name string) bool {
	marks := []string{"LD_", "PATH", "OPTIONS", "OPTS", "BASH_ENV", "STARTUP", "COMMAND", "CONFIG", "PROXY", "_URL"}
	return slices.ContainsFunc(marks, func(part string) bool { return strings.Contains(strings.ToUpper(name), part) })
}

func quoteAll(texts []string) string {
	return "[" + strings.Join(mapped(texts, escape.Quote), ", ") + "]"
}
