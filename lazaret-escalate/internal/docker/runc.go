package docker

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"lazaret/internal/plan"
	"lazaret/internal/systemstore"
)

const realRunc = ownDir + "/bin/real-runc"

// certificates is the directory that the sandbox's variables for trust stores lead to.
var certificates = path.Dir(plan.RunDir + "/" + systemstore.BundleFile)

// Runc stands in for the engine's runc. If the sandbox has a CA, it gives each container, each build's step and each
// exec the variables that make the sandbox's own programs trust it. It returns only if it fails.
func Runc(args []string) error {
	if _, err := os.Stat(plan.RunDir + "/" + systemstore.CAFile); err == nil {
		if err := addTrust(args, trustVariables(os.Environ())); err != nil {
			return fmt.Errorf("cannot give the container the sandbox's certificates: %w", err)
		}
	}
	return syscall.Exec(realRunc, append([]string{"runc"}, args...), os.Environ())
}

func trustVariables(env []string) (found []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if at := strings.Index(value, certificates+"/"); at >= 0 {
			word, _, _ := strings.Cut(value[strings.LastIndexByte(value[:at], ' ')+1:], " ") // one of Java's options
			found = append(found, name+"="+word)
		}
	}
	return found
}

// object keeps all that it is not asked to change as it was written.
type object map[string]json.RawMessage

func (o object) set(key string, value any) (err error) {
	o[key], err = json.Marshal(value)
	return err
}

func (o object) get(key string, value any) error {
	if o[key] == nil {
		return nil
	}
	return json.Unmarshal(o[key], value)
}

// addTrust changes the file that runc's arguments name.
func addTrust(args, variables []string) error {
	if file := option(args, "--process"); file != "" {
		return rewrite(file, func(process object) error { return addVariables(process, variables) })
	}
	bundle := option(args, "--bundle")
	if bundle == "" {
		return nil
	}
	return rewrite(bundle+"/config.json", func(config object) error {
		process := object{}
		var mounts []any
		if err := errors.Join(config.get("process", &process), config.get("mounts", &mounts)); err != nil {
			return err
		}
		if err := addVariables(process, variables); err != nil {
			return err
		}
		mounts = append(mounts, map[string]any{
			"type": "bind", "source": certificates, "destination": certificates, "options": []string{"bind", "ro"},
		})
		return errors.Join(config.set("process", process), config.set("mounts", mounts))
	})
}

func option(args []string, name string) string {
	if at := slices.Index(args, name); at >= 0 && at+1 < len(args) {
		return args[at+1]
	}
	return ""
}

// addVariables leaves those that the container sets for itself.
func addVariables(process object, variables []string) error {
	var env []string
	if err := process.get("env", &env); err != nil {
		return err
	}
	for _, entry := range variables {
		name, _, _ := strings.Cut(entry, "=")
		if !slices.ContainsFunc(env, func(own string) bool { return strings.HasPrefix(own, name+"=") }) {
			env = append(env, entry)
		}
	}
	return process.set("env", env)
}

func rewrite(file string, change func(object) error) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	content := object{}
	if err := json.Unmarshal(text, &content); err != nil {
		return err
	}
	if err := change(content); err != nil {
		return err
	}
	if text, err = json.Marshal(content); err != nil {
		return err
	}
	return os.WriteFile(file, text, 0o600)
}
