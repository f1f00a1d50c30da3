// Package attributes says what git's attributes and config can make it do to a file.
package attributes

import (
	"slices"
	"strings"

	"lazaret/policy/gitconfig"
)

// File is the name of the files that hold a directory's attributes.
const File = ".gitattributes"

// MayConvert reports whether some file could differ from its blob and yet be clean. texts are files of attributes.
func MayConvert(config []gitconfig.Entry, texts map[string]string) bool {
	if autocrlf := strings.ToLower(gitconfig.Last(config, "core.autocrlf")); autocrlf != "" && autocrlf != "false" {
		return true
	}
	converting := []string{"text", "eol", "crlf", "ident", "filter", "working-tree-encoding"}
	for _, text := range texts {
		for word := range strings.FieldsSeq(text) {
			if name, _, _ := strings.Cut(word, "="); slices.Contains(converting, name) {
				return true
			}
		}
	}
	return false
}

// WithoutPrograms returns the settings that keep git from starting any filter or merge driver of config.
// A file that needs such a driver then conflicts.
func WithoutPrograms(config []gitconfig.Entry) []gitconfig.Entry {
	settings := []gitconfig.Entry{{Key: "merge.renormalize", Value: "false"}}
	for _, e := range config {
		switch driver, name := splitLast(e.Key); {
		case strings.HasPrefix(driver, "filter.") && name == "required":
			settings = append(settings, gitconfig.Entry{Key: e.Key, Value: "false"})
		case strings.HasPrefix(driver, "filter."):
			settings = append(settings, gitconfig.Entry{Key: e.Key})
		case strings.HasPrefix(driver, "merge.") && name == "driver" && !keepsOurs(gitconfig.Last(config, e.Key)):
			settings = append(settings, gitconfig.Entry{Key: e.Key, Value: "false"})
		}
	}
	return settings
}

// keepsOurs recognises the usual driver for merge=ours, which does nothing.
func keepsOurs(command string) bool {
	return slices.Contains([]string{"true", "/bin/true", "/usr/bin/true", "exit 0", ":"}, command)
}

// Filters returns the settings that define filters.
func Filters(config []gitconfig.Entry) []gitconfig.Entry {
	return slices.DeleteFunc(slices.Clone(config), func(e gitconfig.Entry) bool {
		return !strings.HasPrefix(e.Key, "filter.")
	})
}

func splitLast(key string) (before, name string) {
	dot := strings.LastIndexByte(key, '.')
	return key[:max(dot, 0)], key[dot+1:]
}
