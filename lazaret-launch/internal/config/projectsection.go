package config

import (
	"fmt"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
)

// The keys that name a project's base image. A project has one of them at most.
const (
	keyImage        = "image"
	keyDockerfile   = "dockerfile"
	keyDevcontainer = "devcontainer"
)

// projectSection is [project]: what applies to whichever profile is launched.
type projectSection struct {
	additions
	present     bool // some layer has the section, even an empty one
	baseKey     string
	base        string
	provides    []string // the programs that base is there for, if it is only for those
	setup       string
	setupInputs []string
	test        string
	services    map[string]service
	compose     []string
	skip        []string
}

type service struct {
	image   string
	command []string
	env     map[string]string
	ready   []string
}

// HasProject reports whether any layer has a [project] section.
func (c *Config) HasProject() bool { return c.project.present }

// Test returns project.test, or "".
func (c *Config) Test() string { return c.project.test }

func (p *projectSection) apply(section value) {
	p.present = true
	earlierKey := ""
	base := func(key string, parse func(string) (string, error)) func(value) {
		return func(v value) {
			if earlierKey != "" {
				v.refuse(earlierKey+" names the project's image already",
					"keep one of image, dockerfile and devcontainer")
			}
			earlierKey = key
			p.baseKey = key
			p.base = one(v, parse)
		}
	}
	section.table(p.withKeys(keys{
		keyImage:         base(keyImage, ParseProjectImage),
		keyDockerfile:    base(keyDockerfile, parseProjectPath),
		keyDevcontainer:  base(keyDevcontainer, parseProjectPath),
		"image_provides": func(v value) { p.provides = union(list(v, p.provides, parseProgramName)) },
		"setup":          func(v value) { p.setup = readScript(v) },
		"setup_inputs":   func(v value) { p.setupInputs = union(list(v, p.setupInputs, parseProjectPath)) },
		"test":           func(v value) { p.test = readScript(v) },
		"services":       func(v value) { v.entries(p.applyService) },
		"compose":        func(v value) { p.compose = readComposeFiles(v, p.compose) },
		"skip":           func(v value) { p.skip = union(list(v, p.skip, parseSkipped)) },
	}))
}

func parseSkipped(text string) (string, error) {
	if !madeOf(text, letters+digits+"._-/:@") {
		return "", fail.New(escape.Quote(text)+" is not the name of a service or a feature",
			`write one such as "worker"`)
	}
	return text, nil
}

// ParseProjectImage refuses a name with which Podman would read a host path.
func ParseProjectImage(text string) (string, error) {
	if text == plan.HostImage || !validImage(text) {
		return "", fail.New(escape.Quote(text)+" is not an OCI image's name",
			`write one such as "docker.io/library/postgres:17"`)
	}
	return text, nil
}

func parseProgramName(text string) (string, error) {
	if !madeOf(text, letters+digits+"._+-") || text[0] == '.' {
		return "", fail.New(escape.Quote(text)+" is not a program's name", `write it without a directory, such as "go"`)
	}
	return text, nil
}

func readScript(v value) string {
	if _, array := v.raw.([]any); array {
		v.wrongType("a string", `a shell runs it, so join several commands with &&`)
		return ""
	}
	script, _ := v.text()
	return strings.TrimSpace(script)
}

func readComposeFiles(v value, beneath []string) []string {
	if _, single := v.raw.(string); single {
		return []string{one(v, parseProjectPath)}
	}
	return union(list(v, beneath, parseProjectPath))
}

// readProgram reads a command that is either an array of words or a line. A line of plain words is split, and any
// other is left to a shell, which gets further arguments as $1 and on.
func readProgram(v value, beneath []string) []string {
	if _, isLine := v.raw.(string); !isLine {
		words := list(v, beneath, func(word string) (string, error) { return word, nil })
		if len(words) > 0 && v.elements()[0].raw == "" {
			v.refuse("the program's name is empty", "name a program")
		}
		return words
	}
	line, _ := v.text()
	words := strings.Fields(line)
	setsVariable := len(words) > 0 && strings.Contains(words[0], "=")
	if setsVariable || strings.ContainsAny(line, "\n\"'\\`$&|;<>()*?[~#") {
		return []string{"sh", "-c", line, "sh"}
	}
	return words
}

func (p *projectSection) applyService(name string, v value) {
	s, known := p.services[name]
	if !madeOf(name, lower+digits+"-_") || !madeOf(name[:1], lower) || len(name) > maxServiceName ||
		name == "localhost" {
		v.refuse("not a valid name for a service",
			fmt.Sprintf("use up to %d of a-z, 0-9, _ and -, and start with a letter", maxServiceName))
		return
	}
	if !known && len(p.services) >= maxServices {
		v.refuse(fmt.Sprintf("there are more than %d services", maxServices), "remove some")
		return
	}
	sound := v.table(keys{
		"image":   func(v value) { s.image = one(v, ParseProjectImage) },
		"command": func(v value) { s.command = readProgram(v, s.command) },
		"env":     func(v value) { s.env = readEnv(v, s.env) },
		"ready":   func(v value) { s.ready = readProgram(v, s.ready) },
	})
	if sound && s.image == "" {
		v.refuse("a service needs an image", `add one, such as image = "docker.io/library/postgres:17"`)
	}
	if p.services == nil {
		p.services = map[string]service{}
	}
	p.services[name] = s
}
