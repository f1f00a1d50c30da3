package dockerfile

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/buildstep"
)

func (p *parser) readRun(s *stage, x *expander, in instruction) error {
	r := &running{command: s.command(in.rest)}
	for _, flag := range in.flags {
		switch name, value, _ := strings.Cut(flag, "="); {
		case name == "mount":
			if err := p.readMount(s, x, r, mountOptions(x, value), in); err != nil {
				return err
			}
		case flag == "network=none":
			r.Offline = true
		case flag == "network=default", flag == "security=sandbox":
		case name == "network", name == "security", name == "device":
			p.skip(in, "--"+flag)
		default:
			return unknownFlag(in, flag)
		}
	}
	script := in.rest
	for _, doc := range in.heredocs {
		script += "\n" + doc.body + doc.name
	}
	p.Commands = append(p.Commands, "RUN "+script)
	r.Setcap = strings.Contains(script, "setcap")
	// The image's files are the host's, among which gVisor makes neither of these. Any user has the low ports.
	if r.Setcap && strings.Contains(strings.ReplaceAll(strings.ToLower(script), "cap_net_bind_service", ""), "cap_") {
		p.skip(in, "setcap")
	}
	if strings.Contains(script, "mkfifo") {
		p.skip(in, "mkfifo, beyond its step")
	}
	if len(in.heredocs) > 0 {
		if first := in.heredocs[0]; strings.ReplaceAll(in.rest, " ", "") == strings.ReplaceAll(first.word, " ", "") {
			script = first.content()
		}
		r.command = slices.Concat(s.shell, []string{script})
		if strings.HasPrefix(script, "#!") {
			r.Script, r.command[len(s.shell)] = script, buildstep.ScriptPath
		}
	}
	for _, name := range s.changed(s.known) {
		r.Env = append(r.Env, name+"="+s.known[name])
		p.size += len(name) + len(s.known[name])
	}
	s.steps = append(s.steps, r)
	return nil
}

func (p *parser) skip(in instruction, what string) {
	p.Skipped = append(p.Skipped, fmt.Sprintf("RUN %s (line %s)", escape.Text(what), in.place))
}

// mountOptions reads the value of --mount, and gives each option one name.
func mountOptions(x *expander, text string) map[string]string {
	fields, err := csv.NewReader(strings.NewReader(text)).Read()
	if err != nil {
		x.fail(fail.New("--mount="+quoted(text)+" is not a list of options", "write NAME=VALUE, with commas between"))
	}
	options := map[string]string{}
	for _, field := range fields {
		key, value, hasValue := strings.Cut(field, "=")
		value = x.word(value)
		isOn, _ := strconv.ParseBool(value)
		isOn = isOn || !hasValue
		switch key = strings.ToLower(key); key {
		case "src":
			key = "source"
		case "dst", "destination":
			key = "target"
		case "rw", "readwrite":
			key, value = "rw", strconv.FormatBool(isOn)
		case "ro", "readonly":
			key, value = "rw", strconv.FormatBool(!isOn)
		case "type", "from", "source", "target", "id", "sharing", "required", "size", "mode", "uid", "gid", "env":
		case "z", "relabel": // Podman's, for SELinux
		default:
			x.fail(fail.New("a mount has no option "+quoted(key), "correct or remove it"))
		}
		options[key] = value
	}
	return options
}

func (p *parser) readMount(s *stage, x *expander, r *running, options map[string]string, in instruction) error {
	m := buildstep.Mount{
		Type: strings.ToLower(cmp.Or(options["type"], buildstep.Bind)), Target: s.absolute(options["target"]),
		Writable: options["rw"] == "true",
	}
	if m.Type == buildstep.Cache && options["from"] != "" {
		m.Type, m.Writable = buildstep.Bind, options["rw"] != "false"
	}
	switch m.Type {
	case "secret", "ssh":
		p.skip(in, "--mount=type="+m.Type)
		return nil
	case buildstep.Tmpfs:
	case buildstep.Cache:
		m.UID, m.GID = number(x, options["uid"], 10), number(x, options["gid"], 10)
		m.Mode = fs.FileMode(number(x, options["mode"], 8)) //nolint:gosec // it has 31 bits
	case buildstep.Bind:
		m.Source = path.Join("/", options["source"])
		if options["from"] == "" {
			p.addSource(x, m.Source)
			m.Root = path.Join(buildstep.Context, ProjectDir)
			r.reads = append(r.reads, inContext(m.Source))
			break
		}
		from, err := p.source(s, options["from"])
		if err != nil {
			return err
		}
		m.Root = r.mountWhole(from)
	default:
		x.fail(fail.New(quoted(m.Type)+" is not a type of mount", "write bind, cache, tmpfs, secret or ssh"))
	}
	if m.Target == "/" {
		x.fail(fail.New("a mount needs a target other than /", "add target=PATH"))
	}
	r.Mounts = append(r.Mounts, m)
	return nil
}

func number(x *expander, text string, base int) int {
	value, err := strconv.ParseUint(cmp.Or(text, "0"), base, 31)
	if err != nil {
		x.fail(fail.New(quoted(text)+" is not a number", "correct the mount's uid, gid or mode"))
	}
	return int(value)
}
