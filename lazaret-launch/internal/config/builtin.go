package config

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path"
	"time"

	"lazaret/internal/state/dirs"
)

// Starter is the file that init writes. It is all comments.
//
//go:embed starter.toml
var Starter string

// builtin has a folder for each built-in profile: its settings in profile.toml, and under files/ what its sandboxes
// find in plan.FilesDir. example.toml repeats the agents' settings.
//
//go:embed builtin
var builtin embed.FS

// defaultBase is Debian 13 with Node's own current long-term release.
const defaultBase = "docker.io/library/node:24-trixie-slim"

// Builtin returns the lowest layer. example.toml spells it out, and a test keeps the two in step.
func Builtin(d dirs.Dirs) *Config {
	c := &Config{
		dataRoot:     setting{text: d.Data},
		defaultAllow: prefixes("0.0.0.0/0", "::/0"),
		defaultDeny: prefixes("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16",
			"100.64.0.0/10", "169.254.0.0/16", "224.0.0.0/4",
			"fc00::/7", "fe80::/10", "ff00::/8"),
		escalation: true,
		socketDir:  setting{text: d.Run},
		timeout:    10 * time.Minute,
		tasks:      defaultTasks(),
	}
	folders, err := builtin.ReadDir("builtin")
	for _, folder := range folders {
		err = errors.Join(err, c.addBuiltin(folder.Name()))
	}
	if err != nil {
		panic(err) // the files are part of the program, and every test loads them
	}
	return c
}

// addBuiltin applies one folder, as if its files stood in the profile's files table.
func (c *Config) addBuiltin(name string) error {
	settings := path.Join("builtin", name, "profile.toml")
	data, err := builtin.ReadFile(settings)
	if err != nil {
		return err
	}
	root, err := parse(settings, data)
	if err != nil {
		return err
	}
	table, found := root.child("profiles").child(name).raw.(map[string]any)
	if !found {
		return fmt.Errorf("%s has no [profiles.%s]", settings, name)
	}
	if table["files"], err = builtinFiles(name); err != nil {
		return err
	}
	return c.applyDocument(root)
}

// builtinFiles returns a folder's files in the form of a parsed table.
func builtinFiles(name string) (map[string]any, error) {
	paths, err := fs.Glob(builtin, path.Join("builtin", name, "files", "*"))
	if err != nil {
		return nil, err
	}
	files := map[string]any{}
	for _, file := range paths {
		content, err := builtin.ReadFile(file)
		if err != nil {
			return nil, err
		}
		files[path.Base(file)] = string(content)
	}
	return files, nil
}

func prefixes(texts ...string) []netip.Prefix {
	all := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		all[i] = netip.MustParsePrefix(text)
	}
	return all
}
