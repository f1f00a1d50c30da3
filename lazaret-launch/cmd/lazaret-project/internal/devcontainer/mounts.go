package devcontainer

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/cmd/lazaret-project/internal/compose"
	"lazaret/policy/subpath"
)

// mount is an entry of mounts, or the workspaceMount.
type mount struct{ Type, Source, Target string }

// UnmarshalJSON also takes the form of Docker's --mount.
func (m *mount) UnmarshalJSON(data []byte) error {
	type plain mount
	var text string
	if json.Unmarshal(data, &text) != nil {
		return json.Unmarshal(data, (*plain)(m))
	}
	for field := range strings.SplitSeq(text, ",") {
		switch key, value, _ := strings.Cut(strings.Trim(field, ` "`), "="); key {
		case "type":
			m.Type = value
		case "source", "src":
			m.Source = value
		case "target", "dst", "destination":
			m.Target = value
		}
	}
	return nil
}

// readMount turns a mount of the project's files into a link. A volume is needless, since the sandbox keeps all that
// it writes.
func (r *reader) readMount(key string, m mount) {
	if m.Type != "bind" {
		return
	}
	ignored := r.Ignored
	source, target := path.Clean(r.substitute(m.Source)), r.substitute(m.Target)
	switch {
	case subpath.Within(source, plan.Workspace):
		r.Links = append(r.Links, plan.Link{At: target, Source: path.Clean("." + source[len(plan.Workspace):])})
	case strings.TrimRight(m.Source, "/") == "${localWorkspaceFolder}/..":
		r.Links = append(r.Links, plan.Link{At: path.Join(target, r.project), Source: "."})
	default:
		r.Ignored = ignored // the variables in its paths are beside the point
		r.ignore(key)
	}
}

// readFolder finds the part of the project that the file calls its workspaceFolder, and has the project appear there.
func (r *reader) readFolder() {
	workspace := take[mount](&r.fields, "workspaceMount", "a string")
	folder := r.substitute(r.text("workspaceFolder"))
	r.readMount("workspaceMount", workspace)
	if r.composed == nil && workspace.Target == "" {
		r.Links = append(r.Links, plan.Link{At: path.Join("/workspaces", r.project), Source: "."})
	}
	if folder == "" {
		return
	}
	folder = path.Join("/", folder)
	holding, found := r.linkHolding(folder)
	if !found {
		return
	}
	r.Links = append(r.Links, holding)
	if within := path.Join(holding.Source, folder[len(holding.At):]); within != "." {
		r.Folder = within
	}
	if canLink(holding.At) {
		r.named = folder
	}
}

// linkHolding returns the link through which folder leads into the project. A folder that only lies around the
// project, as /workspaces does, has none. Any other is taken for the project's top.
func (r *reader) linkHolding(folder string) (plan.Link, bool) {
	for _, link := range slices.Backward(r.Links) {
		if link.At = path.Clean(link.At); link.At != "/" && subpath.Within(folder, link.At) {
			return link, true
		}
	}
	isAround := slices.ContainsFunc(r.Links, func(link plan.Link) bool { return subpath.Within(link.At, folder) })
	return plan.Link{At: folder, Source: "."}, !isAround && folder != "/"
}

var neededDirs = []string{plan.Home, plan.RunDir, "/opt/agent", "/usr/bin", "/etc", "/tmp", "/var/lib"}

// canLink is false where a link would cover the system, the agent's home or the workspace itself.
func canLink(at string) bool {
	covers := func(needed string) bool { return subpath.Within(needed, path.Clean(at)) }
	return path.IsAbs(at) && !subpath.Within(path.Clean(at), plan.Workspace, plan.RunDir, "/opt/agent") &&
		!slices.ContainsFunc(neededDirs, covers)
}

// tidyLinks drops the links that are there already, and names those that cannot be made.
func (r *reader) tidyLinks() {
	var links []plan.Link
	slices.SortStableFunc(r.Links, func(a, b plan.Link) int { return cmp.Compare(a.At, b.At) })
	for _, link := range r.Links {
		link.At = path.Clean(link.At)
		known := append([]plan.Link{{At: plan.Workspace, Source: "."}}, links...)
		around := slices.IndexFunc(known, func(other plan.Link) bool { return subpath.Within(link.At, other.At) })
		switch {
		case around < 0 && canLink(link.At):
			links = append(links, link)
		case around < 0 || path.Join(known[around].Source, link.At[len(known[around].At):]) != link.Source:
			r.ignore("a mount at " + link.At)
		}
	}
	r.Links = links
}

// idleArguments of docker run make no difference here. Each takes a value.
var idleArguments = []string{
	"--name", "--hostname", "-h", "--label", "-l", "--shm-size", "--memory", "-m", "--cpus", "--platform", "--ulimit",
	"--cap-drop", "--userns",
}

// readRunArgs takes the variables, and names the property if it asks for anything of the host.
func (r *reader) readRunArgs() {
	args := take[[]string](&r.fields, "runArgs", "an array of strings")
	for ; len(args) > 0; args = args[1:] {
		flag, value, hasValue := strings.Cut(args[0], "=")
		if !hasValue && len(args) > 1 && !strings.HasPrefix(args[1], "-") {
			value, args = args[1], args[1:]
		}
		name, assigned, isAssignment := strings.Cut(value, "=")
		switch {
		case flag == "--init" || flag == "--rm" || slices.Contains(idleArguments, flag):
		case flag == "--cap-add" && compose.HasCapabilities([]string{value}):
		case (flag == "-e" || flag == "--env") && isAssignment:
			r.addEnv("runArgs", r.substituteAll(variables{{Name: name, Value: assigned}}))
		case flag == "--add-host":
			r.addHost(value)
		case flag == "--env-file":
			r.readEnvFile(strings.TrimPrefix(r.substitute(value), plan.Workspace+"/"))
		default:
			r.ignore("runArgs")
		}
	}
}

// addHost reads NAME:ADDRESS or NAME=ADDRESS.
func (r *reader) addHost(entry string) {
	name, address, _ := strings.Cut(strings.Replace(entry, "=", ":", 1), ":")
	r.Hosts += compose.OwnHostLine(name, strings.Trim(address, "[]"))
}

func (r *reader) readEnvFile(name string) {
	variables, lack, err := compose.ReadEnvFile(r.project, name, r.files)
	r.err = cmp.Or(r.err, err)
	r.addEnv("runArgs", variables)
	if lack != "" {
		r.ignore("--env-file (" + lack + ")")
	}
}
