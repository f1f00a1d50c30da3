package config

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"lazaret/internal/escape"
	"lazaret/policy/subpath"
)

func seed(f *testing.F) {
	for _, text := range []string{
		"[[profiles.shell.volumes]]\nhost = '~/data'\ncontainer = '/d'\n[[profiles.shell.volumes]]\nhost = '{profile_dir}/x'\ncontainer = '~/x'",
		"\ufeffprofiles.ab = { image = 'host', env = { A = 1, 'B' = \"env:C\" }, ports = [1, '2:3'] }\r\n",
		"a = \"\"\"\\\"\"\"\"\"\nb = '''x'''''\nc = [ # ]\n [1.5, 1979-05-27 07:32:00Z], {d.'e'.\"f\" = {}}]\n[g . h]\n[[i]]\n[i.j]\nk = '\\'",
	} {
		f.Add([]byte(text))
	}
}

// FuzzApply checks that any file gives a plan or an error that names the file, and nothing unprintable to review.
func FuzzApply(f *testing.F) {
	seed(f)
	h := newHost(f)
	builtin := Builtin(h.Dirs)
	f.Fuzz(func(t *testing.T, data []byte) {
		c := builtin.Clone()
		if err := c.Apply(File{Path: "/f.toml", Data: data}); err != nil {
			refused(t, err, "/f.toml:")
			return
		}
		for _, change := range Changes(builtin, c) {
			if text := change.Key + change.Value; escape.Text(text) != text {
				t.Errorf("unescaped: %q", text)
			}
		}
		for _, name := range c.Profiles() {
			p, _ := c.Plan(h, name)
			for _, v := range p.Volumes {
				if !filepath.IsAbs(v.Source) || !filepath.IsAbs(v.Target) || subpath.Within(h.Dirs.Run, v.Source) || !v.ReadOnly && subpath.Within(h.Dirs.State, v.Source) {
					t.Errorf("accepted %+v", v)
				}
			}
		}
	})
}

// FuzzOutline compares the outline with the parser: what passes the bound is shallow, and its values have lines.
func FuzzOutline(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		root, err := parse("f.toml", data)
		if err != nil {
			return
		}
		// The outline must be outside every string and comment wherever the parser is.
		longer := root.doc.text + "\n[zzz]\nz = " + strings.Repeat("[", maxNesting+1) + strings.Repeat("]", maxNesting+1)
		if _, err := toml.Decode(longer, new(map[string]any)); err == nil {
			if _, cause := excess(longer); cause == "" {
				t.Error("nesting at the end goes unseen")
			}
		}
		lines := 1 + strings.Count(root.doc.text, "\n")
		var walk func(v value)
		walk = func(v value) {
			if line := v.line(); line < 1 || line > lines {
				t.Errorf("%s is on line %d of %d", v.path, line, lines)
			}
			switch v.raw.(type) {
			case map[string]any:
				v.entries(func(_ string, v value) { walk(v) })
			case []any, []map[string]any:
				for _, element := range v.elements() {
					walk(element)
				}
			}
		}
		walk(root)
	})
}

// FuzzExpand checks that an accepted host path comes out absolute and clean, with every token gone.
func FuzzExpand(f *testing.F) {
	for _, text := range []string{"~", "~/a", "a/~", "{profile_dir}/{profile_name}", "{{workspace_dir}}", "${HOME}", ".{profile_name}./..", "{ x }{"} {
		f.Add(text)
	}
	e := expander{home: "/home/u", profileName: "p1", profileDir: "/data/p1", workspace: "/w"}
	f.Fuzz(func(t *testing.T, text string) {
		if !strings.Contains(text, "{") && e.text(text) != text {
			t.Errorf("%q became %q", text, e.text(text))
		}
		if _, err := parseHostPath(text); err != nil {
			return
		}
		path, err := e.hostPath(setting{text, place{doc: &document{path: "/etc/f.toml"}}})
		must(t, err)
		if !filepath.IsAbs(path) || path != filepath.Clean(path) || e.text(path) != path {
			t.Errorf("%q became %q", text, path)
		}
		if text[0] == '~' && !subpath.Within(path, e.home) || strings.HasPrefix(text, "{profile_dir}/") && !subpath.Within(path, e.profileDir) {
			t.Errorf("%q left its directory: %q", text, path)
		}
	})
}
