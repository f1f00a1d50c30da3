package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/shlex"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/symlinks"
	"lazaret/lazaret-launch/internal/login"
	"lazaret/policy/egress"
	"lazaret/policy/subpath"
)

// fromCommand starts the source of a secret that a host command prints.
const fromCommand = "command:"

func (p *profile) applySecrets(secrets, env value) {
	secrets.entries(func(name string, v value) {
		if env.has(name) {
			v.refuse("the variable is also set under env", "keep one: env passes a value in, secrets keeps it outside")
		}
		p.applySecret(name, v)
	})
}

func (p *profile) applySecret(name string, v value) {
	if !v.accept(checkVariableName(name)) {
		return
	}
	delete(p.env, name)
	s := p.secrets[name]
	sound := v.table(keys{
		"from":    func(v value) { s.from = setting{one(v, parseSource), v.place} },
		"domains": func(v value) { s.domains = list(v, s.domains, parseAllowedDomain) },
		"setup":   func(v value) { s.setup = v.boolean() },
	})
	switch {
	case !sound:
	case s.from.text == "" || len(s.domains) == 0:
		v.refuse("a secret needs from and at least one domain",
			`write { from = "env:`+name+`", domains = ["api.example.com"] }`)
	case slices.ContainsFunc(s.domains, isGroup):
		v.refuse("a secret cannot go to a built-in list of names", "name the site that it is for")
	case s.setup && !allDownloadOnly(s.domains):
		v.refuse("with setup = true a secret must be download only, since install scripts can use it",
			`start each of its domains with GET, as in "GET npm.example.com"`)
	}
	p.secrets[name] = s
}

// parseLogin takes "" for a profile whose agent logs in inside, if at all.
func parseLogin(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	return choice(login.Names()...)(text)
}

func isGroup(text string) bool {
	rule, _ := egress.ParseDomainRule(text)
	return rule.Group != ""
}

func allDownloadOnly(texts []string) bool {
	rules, _ := egress.ParseRules(texts)
	return !slices.ContainsFunc(rules, func(rule egress.DomainRule) bool { return !rule.DownloadOnly })
}

// parseSource never quotes its text, which may be a key that was pasted in.
func parseSource(text string) (string, error) {
	if name, ok := strings.CutPrefix(text, fromHost); ok && checkVariableName(name) == nil {
		return text, nil
	}
	if !strings.HasPrefix(text, fromCommand) {
		return "", fail.New(`must have the form "env:NAME" or "command:PROGRAM ARGUMENTS"`,
			"export the secret on the host, and name that variable here")
	}
	argv := commandOf(text)
	isOperator := func(word string) bool { return slices.Contains([]string{"|", "&&", "||", ";", "<", ">"}, word) }
	if len(argv) == 0 || slices.ContainsFunc(argv, isOperator) {
		return "", fail.New("the command is empty, has an open quote, or needs a shell",
			`write one program and its arguments, or "command:sh -c '...'"`)
	}
	return text, nil
}

// commandOf returns nil for a secret from a variable.
func commandOf(source string) []string {
	line, isCommand := strings.CutPrefix(source, fromCommand)
	argv, err := shlex.Split(line)
	if !isCommand || err != nil {
		return nil
	}
	return argv
}

// checkSecretCommands refuses a command from a file that a project has brought, or that a sandbox could have changed.
func (p *profile) checkSecretCommands(h Host) error {
	for _, name := range slices.Sorted(maps.Keys(p.secrets)) {
		from := p.secrets[name].from
		if commandOf(from.text) == nil {
			continue
		}
		for _, file := range []string{from.at.doc.path, symlinks.Follow(from.at.doc.path).End} {
			if h.Project.Root != "" && subpath.Within(file, h.Project.Root) || h.WasWritable(file) {
				return from.at.blame(fail.New("a file in a project cannot name a command for the host to run",
					"move this secret to "+UserFile+" in "+h.Dirs.Config))
			}
		}
	}
	return nil
}

// allSecrets leaves the value of a command's secret empty: only a launch runs it.
func (p *profile) allSecrets(h Host) []plan.Secret {
	var secrets []plan.Secret
	for _, name := range slices.Sorted(maps.Keys(p.secrets)) {
		s := p.secrets[name]
		out := plan.Secret{Name: name, From: s.from.text, Domains: s.domains, Setup: s.setup}
		if variable, fromVariable := strings.CutPrefix(s.from.text, fromHost); fromVariable {
			out.From = variable
			out.Value, _ = h.LookupEnv(variable)
		}
		out.Command = commandOf(s.from.text)
		secrets = append(secrets, out)
	}
	return secrets
}

func isUnset(s plan.Secret) bool { return s.Value == "" && s.Command == nil }

// setSecrets leaves out those with no value: a placeholder for nothing would outrank an agent's own login.
func (p *profile) setSecrets(h Host) []plan.Secret {
	return slices.DeleteFunc(p.allSecrets(h), isUnset)
}

// UnsetSecrets returns the secrets that a plan of this profile, which must exist, leaves out.
func (c *Config) UnsetSecrets(h Host, name string) []plan.Secret {
	_, p := c.restricted(name)
	return slices.DeleteFunc(p.allSecrets(h), func(s plan.Secret) bool { return !isUnset(s) })
}

// SecretVariables returns the host variables that hold a secret of any profile, sorted.
func (c *Config) SecretVariables() []string {
	var names []string
	for _, p := range c.profiles {
		for _, s := range p.secrets {
			if name, fromVariable := strings.CutPrefix(s.from.text, fromHost); fromVariable {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
