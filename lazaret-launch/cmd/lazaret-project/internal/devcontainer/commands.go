package devcontainer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"lazaret/internal/placeholder"
	"lazaret/internal/plan"
)

// substitute replaces all variables but ${containerEnv:...}, which needs the image. The host's count as unset.
func (r *reader) substitute(text string) string {
	return placeholder.Replace(text, func(kind, name, fallback string) (string, bool) {
		switch kind {
		case "localEnv", "env":
			r.ignore("localEnv:" + name)
			return fallback, true
		case "localWorkspaceFolder":
			return plan.Workspace, true
		case "containerWorkspaceFolder":
			return cmp.Or(r.named, path.Join(plan.Workspace, r.Folder)), true
		case "containerWorkspaceFolderBasename":
			return path.Base(cmp.Or(r.named, r.project)), true
		case "localWorkspaceFolderBasename", "devcontainerId":
			return r.project, true
		}
		return "", false
	})
}

func (r *reader) substituteAll(written variables) []plan.Variable {
	var all []plan.Variable
	for _, v := range written {
		// One that was to come from the host leaves the Dockerfile's default in force.
		if value := r.substitute(v.Value); value != "" || v.Value == "" {
			all = append(all, plan.Variable{Name: v.Name, Value: value})
		}
	}
	return all
}

func (r *reader) hooks() plan.Hooks {
	return plan.Hooks{
		OnCreate: r.script("onCreateCommand"), UpdateContent: r.script("updateContentCommand"),
		PostCreate: r.script("postCreateCommand"), PostStart: r.script("postStartCommand"),
	}
}

// script writes a lifecycle command for a shell at the top of the project. The entries of an object run side by side.
func (r *reader) script(key string) string {
	raw := take[json.RawMessage](&r.fields, key, "")
	named := object{"": raw}
	if len(raw) > 0 && raw[0] == '{' {
		named = object{}
		_ = json.Unmarshal(raw, &named) // it has been parsed before
	}
	var commands []string
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if command := r.command(key, named[name]); command != "" {
			commands = append(commands, command)
		}
	}
	script := sideBySide(commands)
	if script == "" || r.Folder == "" {
		return script
	}
	return "(cd " + shellQuote("./"+r.Folder) + " && " + script + ")"
}

// sideBySide waits for all commands, and fails if one does.
func sideBySide(commands []string) string {
	if len(commands) < 2 {
		return strings.Join(commands, "")
	}
	var script strings.Builder
	for _, command := range commands {
		fmt.Fprintf(&script, `%s & jobs="$jobs $!"; `, command)
	}
	return "(jobs= status=0; " + script.String() + "for job in $jobs; do wait $job || status=$?; done; exit $status)"
}

// command reads a line for a shell, or an array of words.
func (r *reader) command(key string, raw json.RawMessage) string {
	var words texts
	if len(raw) == 0 || saysNothing(raw) {
		return ""
	}
	if json.Unmarshal(raw, &words) != nil || strings.Contains(strings.Join(words, ""), "\x00") {
		r.refuse(key, "must be a string, an array of strings, or an object of those",
			"see the reference at containers.dev")
		return ""
	}
	if raw[0] == '"' {
		words = texts{"sh", "-c", words[0]}
	}
	for i, word := range words {
		words[i] = placeholder.Replace(shellQuote(r.substitute(word)), inShell)
	}
	return strings.Join(words, " ")
}

// inShell leaves ${containerEnv:...}, within single quotes, to the shell that has the container's variables.
func inShell(kind, name, fallback string) (string, bool) {
	isName := name != "" && strings.Trim(name, wordBytes) == ""
	isPlain := !strings.ContainsAny(fallback, "'\"`$\\")
	return `'"${` + name + "-" + fallback + `}"'`, kind == "containerEnv" && isName && isPlain
}

const wordBytes = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

// shellQuote writes text as one word of a shell script.
func shellQuote(text string) string {
	if text != "" && strings.Trim(text, wordBytes+"./-") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
