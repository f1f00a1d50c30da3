package gitconfig

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// readWithGit returns what git itself makes of a config file.
func readWithGit(t *testing.T, text string) []Entry {
	cmd := exec.Command("git", append(ListArgs(), "--no-includes", "--file", "-")...)
	cmd.Stdin = strings.NewReader(text)
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("git cannot read %q: %v", text, err)
	}
	return ParseList(string(output))
}

func shown(key, value, scope string) (string, bool) {
	entries := ForSandbox([]Entry{{Scope: scope, Key: key, Value: value}})
	return entries[0].Value, entries[0].Key == key
}

func TestForSandbox(t *testing.T) {
	const withheld = "(withheld)"
	for _, c := range []struct{ scope, key, value, want string }{
		{"global", "user.name", "Dev", "Dev"},
		{"global", "alias.co", "checkout", withheld},
		{"local", "alias.co", "checkout", "checkout"},
		{"local", "remote.origin.url", "git@example.com:a/b", "git@example.com:a/b"},
		{"local", "remote.origin.url", "ssh://git@example.com/a", "ssh://git@example.com/a"},
		{"local", "remote.origin.url", "ssh://git:hidden@example.com/a", "ssh://example.com/a"},
		{"local", "remote.origin.url", "https://hidden@example.com/a", "https://example.com/a"},
		{"local", "remote.origin.url", "https://me:hid/d@en@example.com/a?x=hidden", "https://example.com/a"},
		{"local", "url.https://me:hidden@example.com/.insteadof", "https://example.com/", withheld},
		{"local", "http.https://example.com/.extraheader", "hidden", withheld},
		{"local", "credential.helper", "store", withheld},
		{"local", "github.token", "hidden", withheld},
		{"local", "alias.up", "!curl -H 'Authorization: hidden'", withheld},
		{"worktree", "core.hookspath", "/hooks", withheld},
		{"local", "include.path", "../more", withheld},
	} {
		got, ok := shown(c.key, c.value, c.scope)
		if !ok {
			got = withheld
		}
		if got != c.want {
			t.Errorf("%s %s = %s: got %s, want %s", c.scope, c.key, c.value, got, c.want)
		}
	}
}

func TestDisarm(t *testing.T) {
	for entry, harmless := range map[Entry]bool{
		{Key: "core.filemode", Value: "true"}:                        true,
		{Key: "remote.origin.url", Value: "https://example.com/a"}:   true,
		{Key: "remote.origin.url", Value: "git@example.com:a/b.git"}: true,
		{Key: "remote.origin.url", Value: "ext::sh"}:                 false,
		{Key: "remote.origin.url", Value: "ssh://-oProxyCommand=x"}:  false,
		{Key: "remote.origin.uploadpack", Value: "x"}:                false,
		{Key: "core.fsmonitor", Value: "x"}:                          false,
		{Key: "core.worktree", Value: "/"}:                           false,
		{Key: "future.setting", Value: "x"}:                          false,
	} {
		if kept, armed := Disarm([]Entry{entry}); len(kept)+len(armed) != 1 || (len(kept) == 1) != harmless {
			t.Errorf("%s = %s: kept %v, armed %v", entry.Key, entry.Value, kept, armed)
		}
	}
}

func TestPaths(t *testing.T) {
	named := Paths([]Entry{
		{File: ".git/config", Key: "core.hookspath", Value: ".husky/_"},
		{File: ".git/config", Key: "includeif.gitdir:/.path", Value: "../shared"},
		{File: "/home/dev/.gitconfig", Key: "filter.x.clean", Value: "sh ~/clean"},
	}, "/top", "/home/dev")
	if !slices.Equal(named.Hooks, []string{"/top/.husky/_"}) ||
		!slices.Equal(named.Configs, []string{"/top/.git/config", "/top/.git/../shared", "/home/dev/.gitconfig"}) ||
		!slices.Equal(named.Programs, []string{"/top/sh", "/home/dev/clean"}) {
		t.Errorf("%+v", named)
	}
}

// FuzzRender has git as its model: no key or value may turn into another setting, or into a second one.
func FuzzRender(f *testing.F) {
	f.Add("user.name", "Dev")
	f.Add("remote.a\"]\\.url", "x\"\n[core]\n\tfsmonitor = y ; # \\")
	f.Add("a..b", " \t\r")
	f.Add("a.b\n[core].c", "\b")
	f.Fuzz(func(t *testing.T, key, value string) {
		text := Render([]Entry{{Key: key, Value: value}})
		if got := readWithGit(t, text); text != "" && (len(got) != 1 || got[0].Key != key || got[0].Value != value) {
			t.Fatalf("%q = %q is written as %q, which git reads as %+v", key, value, text, got)
		}
	})
}

// FuzzForSandbox puts a password in a URL, amid any text, in a value and in a subsection.
func FuzzForSandbox(f *testing.F) {
	f.Add("remote.origin.url", "", "me", "/a.git")
	f.Add("alias.get", "!git fetch ", "a@b/c", " && echo ssh://git@example.com")
	f.Add("submodule.x.url", "ssh://", "", "?a#b")
	f.Fuzz(func(t *testing.T, key, before, login, after string) {
		const password = "Zq9Zq9"
		if strings.Contains(key+before+login+after, password) || strings.ContainsAny(login, " \t\n\f\r") {
			return
		}
		url := before + "https://" + login + ":" + password + "@example.com" + after
		text := Render(ForSandbox([]Entry{{Scope: "local", Key: key, Value: url}, {Scope: "local", Key: "url." + url + ".insteadof", Value: "x"}}))
		if strings.Contains(text, password) {
			t.Fatal(text)
		}
	})
}

func FuzzParseList(f *testing.F) {
	f.Add("local\x00file:.git/config\x00core.bare\nfalse\x00global\x00file:/a\x00include.path\nb\x00")
	f.Add("local\x00\x00include.path\n~/\x00")
	f.Fuzz(func(t *testing.T, output string) {
		entries := ParseList(output)
		kept, armed := Disarm(entries)
		if len(entries) != strings.Count(output, "\x00")/3 || len(kept)+len(armed) != len(entries) {
			t.Fatalf("%d entries, %d kept, %d armed", len(entries), len(kept), len(armed))
		}
		named := Paths(entries, "/top", "/home/dev")
		for _, path := range slices.Concat(named.Hooks, named.Configs, named.Programs) {
			if !strings.HasPrefix(path, "/") {
				t.Fatalf("%q is not absolute", path)
			}
		}
	})
}
