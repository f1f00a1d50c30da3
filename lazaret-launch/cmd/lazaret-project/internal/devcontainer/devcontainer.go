// Package devcontainer reads a devcontainer.json, as specified at containers.dev.
//
// It takes the properties that it knows to stay inside a sandbox. Every other one is named, and not obeyed.
package devcontainer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/plan"
	proto "lazaret/internal/proto/launchproject"
	"lazaret/lazaret-launch/cmd/lazaret-project/internal/compose"
)

// forEditors are the properties that only an editor has a use for, so that nobody needs to hear of them.
var forEditors = []string{
	"$schema", "name", "customizations", "extensions", "settings", "portsAttributes", "otherPortsAttributes",
	"shutdownAction", "overrideCommand", "updateRemoteUserUID", "userEnvProbe", "waitFor", "init", "hostRequirements",
	"postAttachCommand", "secrets", "cacheFrom", "devPort", "codespaces",
}

// movingAgentState are the variables that would move an agent's logins and conversations out of the kept directories.
var movingAgentState = []string{
	"HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "GEMINI_CLI_HOME",
}

// reader reads one file, and those that it names.
type reader struct {
	fields
	proto.Container
	question proto.Environment
	files    proto.Files
	project  string // the name of its folder
	dir      string // of the file, relative to the project
	named    string // its workspaceFolder, if that leads to the project

	composed *compose.Project // nil without a dockerComposeFile
	chosen   plan.Compose
	own      compose.Own
}

func (r *reader) read(name string) error {
	text, err := r.files.Text(proto.Want{Name: name})
	if err != nil {
		return err
	}
	if r.object, err = parseObject(name, text); err != nil {
		return err
	}
	r.dir = path.Dir(name)
	if files := take[texts](&r.fields, "dockerComposeFile", "a string or an array of strings"); len(files) > 0 {
		r.readCompose(files)
	}
	r.readFolder()
	r.readBase()
	r.readFeatures()
	r.readRunArgs()
	r.readSettings()
	r.readPorts()
	r.readWishes()
	r.tidyLinks()
	r.addOwnFiles()
	r.ignoreRest(&r.fields)
	variablesFirst := func(what string) string { return strings.Replace(what, "localEnv:", " ", 1) }
	slices.SortFunc(r.Ignored, func(a, b string) int { return cmp.Compare(variablesFirst(a), variablesFirst(b)) })
	if r.err != nil {
		return fmt.Errorf("%s: %w", name, r.err)
	}
	return nil
}

func (r *reader) ignore(what string) {
	if what = escape.Text(what); !slices.Contains(r.Ignored, what) {
		r.Ignored = append(r.Ignored, what)
	}
}

func (r *reader) ignoreRest(f *fields) {
	for _, key := range slices.Sorted(maps.Keys(f.object)) {
		if !slices.Contains(forEditors, key) && !saysNothing(f.object[key]) {
			r.ignore(f.prefix + key)
		}
	}
	r.err = cmp.Or(r.err, f.err)
}

// inProject returns a path that is relative to dir as one that is relative to the project.
func (r *reader) inProject(key, dir, name string) string {
	name = strings.ReplaceAll(r.substitute(name), `\`, "/")
	if inside, found := strings.CutPrefix(name+"/", plan.Workspace+"/"); found {
		dir, name = ".", inside
	}
	joined := path.Join(dir, name)
	if path.IsAbs(name) || joined == ".." || strings.HasPrefix(joined, "../") {
		r.refuse(key, escape.Quote(name)+" lies outside the project", "name a path within it")
		return "."
	}
	return joined
}

func (r *reader) readBase() {
	build := fields{object: take[object](&r.fields, "build", "an object"), prefix: "build."}
	image := r.substitute(r.text("image"))
	// The first releases of the format had these at the top, and spelled with a capital.
	dockerfile := cmp.Or(build.text("dockerfile"), build.text("dockerFile"), r.text("dockerFile"))
	context := cmp.Or(build.text("context"), r.text("context"))
	switch {
	case r.composed != nil:
	case dockerfile != "":
		r.Build = &proto.Build{
			Dockerfile: r.inProject("build.dockerfile", r.dir, dockerfile),
			Target:     r.substitute(build.text("target")), Args: r.substituteAll(build.variables("args")),
		}
		r.Build.Context = path.Dir(r.Build.Dockerfile)
		if context != "" {
			r.Build.Context = r.inProject("build.context", r.dir, context)
		}
	case image == "":
		r.refuse("image", "is missing, and so are build.dockerfile and dockerComposeFile", "add one of them")
	default:
		r.Image = image
	}
	r.ignoreRest(&build)
}

func (r *reader) addEnv(key string, variables []plan.Variable) {
	for _, v := range variables {
		switch {
		case v.Name == "" || strings.ContainsAny(v.Name, "=\x00") || strings.Contains(v.Value, "\x00"):
			r.refuse(key, "has an entry that cannot be a variable: "+escape.Quote(v.Name), "remove it")
		case slices.Contains(movingAgentState, v.Name):
			r.ignore(key + "." + v.Name)
		default:
			r.Settings.Env = append(r.Settings.Env, v)
		}
	}
}

// readWishes reads the properties of which some values would reach the host.
func (r *reader) readWishes() {
	for _, m := range take[[]mount](&r.fields, "mounts", "an array of mounts") {
		r.readMount("mounts", m)
	}
	if !compose.HasCapabilities(take[[]string](&r.fields, "capAdd", "an array of strings")) {
		r.ignore("capAdd")
	}
}

func (r *reader) readPorts() {
	entries := take[[]scalar](&r.fields, "forwardPorts", "an array of ports")
	if raw := r.object["appPort"]; len(raw) > 0 && raw[0] != '[' && !saysNothing(raw) {
		r.object["appPort"] = json.RawMessage("[" + string(raw) + "]")
	}
	entries = append(entries, take[[]scalar](&r.fields, "appPort", "a port or an array of ports")...)
	if len(entries) > maxPorts {
		r.refuse("forwardPorts", fmt.Sprintf("has more than %d entries", maxPorts), "remove some")
		return
	}
	for _, entry := range entries {
		// A service answers on localhost too, so the name before the colon changes nothing.
		digits := string(entry[strings.LastIndexByte(string(entry), ':')+1:])
		if strings.HasSuffix(digits, "/udp") {
			continue
		}
		number, err := strconv.ParseUint(strings.TrimSuffix(digits, "/tcp"), 10, 16)
		port := plan.Port{Host: uint16(number), Inner: uint16(number)}
		if err != nil || number == 0 {
			r.refuse("forwardPorts", "holds "+escape.Quote(string(entry))+", which is not a port",
				`write 3000, or "db:5432"`)
		} else if !slices.Contains(r.Ports, port) {
			r.Ports = append(r.Ports, port)
		}
	}
}
