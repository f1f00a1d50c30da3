package config

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/policy/egress"
	"lazaret/policy/hide"
	"lazaret/policy/subpath"
)

// withKeys adds the keys that a profile and [project] have in common to valid.
func (a *additions) withKeys(valid keys) keys {
	maps.Copy(valid, keys{
		"env":           a.setEnv,
		"path":          func(v value) { a.path = union(list(v, a.path, parseSearchDir)) },
		"ports":         func(v value) { a.ports = readPorts(v, a.ports) },
		"host_ports":    func(v value) { a.hostPorts = readHostPorts(v, a.hostPorts) },
		"allow_domains": func(v value) { a.domains = list(v, a.domains, parseAllowedDomain) },
		"hide":          func(v value) { a.hide = list(v, a.hide, parsePattern) },
		"reveal":        func(v value) { a.reveal = list(v, a.reveal, parsePattern) },
		"copy":          func(v value) { a.copy = union(list(v, a.copy, parseCopy)) },
		"sandbox_dirs":  func(v value) { a.sandboxDirs = union(list(v, a.sandboxDirs, parseSandboxDir)) },
		"docker":        func(v value) { a.docker = v.boolean() },
	})
	return valid
}

func (a *additions) setEnv(table value) {
	a.env = readEnv(table, a.env)
	files := map[string]string{}
	names, _ := table.raw.(map[string]any)
	for name := range names {
		files[name] = table.doc.path
	}
	a.envFiles = over(a.envFiles, files)
}

func over(beneath, above map[string]string) map[string]string {
	both := map[string]string{}
	maps.Copy(both, beneath)
	maps.Copy(both, above)
	return both
}

// with returns a copy of p with the project's additions. Where the two disagree, the project's hold.
func (p *profile) with(project additions) *profile {
	p = p.clone()
	for name, text := range project.env {
		p.env[name] = text
		delete(p.secrets, name)
	}
	p.envFiles = over(p.envFiles, project.envFiles)
	p.path = union(project.path, p.path)
	p.ports = overPorts(p.ports, project.ports)
	p.hostPorts = union(p.hostPorts, project.hostPorts)
	p.domains = union(p.domains, project.domains)
	p.hide = slices.Concat(p.hide, project.hide)
	p.reveal = slices.Concat(p.reveal, project.reveal)
	p.copy = union(p.copy, project.copy)
	p.sandboxDirs = union(p.sandboxDirs, project.sandboxDirs)
	p.docker = p.docker || project.docker
	return p
}

// overPorts adds ports to beneath, in the place of those that use the same port of the host.
func overPorts(beneath, ports []plan.Port) []plan.Port {
	kept := slices.DeleteFunc(slices.Clone(beneath), func(lower plan.Port) bool {
		return slices.ContainsFunc(ports, func(port plan.Port) bool { return port.Host == lower.Host })
	})
	return append(kept, ports...)
}

// asText lets a number be written without quotes.
func (v value) asText() value {
	switch number := v.raw.(type) {
	case int64:
		v.raw = strconv.FormatInt(number, 10)
	case float64:
		v.raw = strconv.FormatFloat(number, 'f', -1, 64)
	}
	return v
}

// readEnv returns beneath with the variables of a table laid over it.
func readEnv(table value, beneath map[string]string) map[string]string {
	env := map[string]string{}
	maps.Copy(env, beneath)
	table.entries(func(name string, v value) {
		if !v.accept(checkVariableName(name)) {
			return
		}
		switch raw := v.raw.(type) {
		case bool:
			env[name] = strconv.FormatBool(raw)
		case float64:
			v.refuse("a number with a fraction would lose digits (3.10 is 3.1)", "put it in quotes")
		default:
			env[name] = one(v.asText(), parseVariable)
		}
	})
	return env
}

func readPorts(v value, beneath []plan.Port) []plan.Port {
	var own []plan.Port
	all := splice(v, beneath, func(element value) plan.Port {
		port := one(element.asText(), plan.ParsePort)
		if port.Host != 0 && slices.ContainsFunc(own, func(p plan.Port) bool { return p.Host == port.Host }) {
			element.refuse(fmt.Sprintf("host port %d is listed twice", port.Host),
				"give each entry a host port of its own")
		}
		own = append(own, port)
		return port
	})
	return overPorts(all, own)
}

func readHostPorts(v value, beneath []plan.Port) []plan.Port {
	return union(splice(v, beneath, func(element value) plan.Port { return one(element.asText(), plan.ParsePort) }))
}

func parseAllowedDomain(text string) (string, error) {
	rule, err := egress.ParseDomainRule(text)
	return rule.String(), err
}

func parsePattern(text string) (string, error) {
	switch {
	case strings.Trim(text, "!/ \t") == "":
		return "", fail.New("the pattern is empty", `write one as in .gitignore, such as ".env" or "secrets/"`)
	case strings.ContainsAny(text, "\r\n"):
		return "", fail.New("a pattern is one line", "give each pattern an element of its own")
	case text[0] == '#':
		return "", fail.New(escape.Quote(text)+" would be a comment in .gitignore", `put a backslash before the #`)
	case strings.HasPrefix(text, "~/"):
		return "", fail.New(escape.Quote(text)+" is not in the project",
			"remove it: a sandbox does not see your home directory")
	case strings.HasPrefix(text, "./"): // which would match nothing in .gitignore, and so hide nothing
		text = text[1:]
	}
	if err := checkNoDotDot(text); err != nil {
		return "", err
	}
	_, err := hide.Compile([]string{text})
	return text, err
}

// parseProjectPath reads the path of something in the project, and returns it clean and relative to the top.
func parseProjectPath(text string) (string, error) {
	if err := checkLiteralPath(text); err != nil {
		return "", err
	}
	if text[0] == '/' || text[0] == '~' || path.Clean(text) == "." {
		return "", fail.New(escape.Quote(text)+" is not a path in the project",
			"write it relative to the top of the project")
	}
	if subpath.Within(path.Join("/", text), "/.git") {
		return "", fail.New(escape.Quote(text)+" belongs to git", "name a path outside .git")
	}
	return path.Clean(text), nil
}

// checkLiteralPath is checkPath for the keys that expand no token.
func checkLiteralPath(text string) error {
	if (expander{}).text(text) != text {
		return fail.New(escape.Quote(text)+": tokens are not expanded here",
			"write it relative to the top of the project")
	}
	return checkPath(text)
}

func parseCopy(text string) (string, error) {
	if text == "~" || strings.HasPrefix(text, "~/") && path.Clean(text) == "~" {
		return "", fail.New("your whole home directory cannot be copied",
			`name what the sandbox needs, such as "~/.vimrc"`)
	}
	if strings.HasPrefix(text, "~/") {
		return path.Clean(text), checkLiteralPath(text)
	}
	if strings.HasPrefix(text, "/") {
		return "", fail.New(escape.Quote(text)+" is neither in the project nor in your home directory",
			"write it relative to the project, or start it with ~/; for another place, use a volume")
	}
	return parseProjectPath(text)
}

// parseInside reads a path inside the sandbox. A relative one starts at the workspace.
func parseInside(text string) (string, error) {
	if err := checkPath(text); err != nil {
		return "", err
	}
	switch {
	case strings.Contains(text, "_dir}"):
		return "", fail.New(escape.Quote(text)+" names a directory of the host",
			"write a path inside the sandbox, or one relative to the project")
	case text[0] == '~':
		return path.Join(plan.Home, text[1:]), nil
	case text[0] == '/':
		return path.Clean(text), nil
	}
	return path.Join(plan.Workspace, text), nil
}

func parseSearchDir(text string) (string, error) {
	if strings.Contains(text, ":") {
		return "", fail.New(escape.Quote(text)+" holds a colon", "give each directory an element of its own")
	}
	return parseInside(text)
}

func parseSandboxDir(text string) (string, error) {
	dir, err := parseInside(text)
	switch {
	case err != nil:
		return "", err
	case dir == plan.Workspace:
		return "", fail.New("the whole project cannot be one of sandbox_dirs",
			`for a private copy, set workspace = "branch"`)
	case strings.ContainsAny(dir, "*?"):
		return "", fail.New(escape.Quote(text)+" is a pattern", "name each directory")
	}
	return dir, checkTarget(dir)
}

func parseSandboxFile(text string) (string, error) {
	file, err := parseSandboxDir(text)
	if err == nil && subpath.Within(file, plan.Workspace) {
		return "", fail.New(escape.Quote(text)+" lies in the project", "give the absolute path of a file outside it")
	}
	return file, err
}
