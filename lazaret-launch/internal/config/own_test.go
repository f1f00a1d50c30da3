package config

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"lazaret/internal/plan"
)

func TestWhatASandboxKeepsToItself(t *testing.T) {
	full := func() plan.Plan {
		return plan.Plan{
			Build:        &plan.Build{},
			Persistent:   []string{"/root", "/data", "/data/common"},
			SandboxDirs:  []string{plan.OwnDir, "/data", "/volume", "/workspace/deps"},
			SandboxFiles: []string{"/root/history"},
			Volumes:      []plan.Mount{{Target: "/volume"}},
			Env:          []plan.Variable{{Name: "DB", Value: plan.OwnDir + "/db"}, {Name: "OTHER", Value: "/root"}},
		}
	}
	usual := full()
	chooseOwn(&usual, Flags{})
	equal(t, usual.Persistent, []string{"/root", "/data/common"})
	equal(t, usual.SandboxDirs, []string{plan.OwnDir, "/data", "/workspace/deps"})
	equal(t, []int{len(usual.Env), len(usual.Warnings)}, []int{2, 0})

	shared := full()
	chooseOwn(&shared, Flags{SharedState: true})
	equal(t, slices.Concat(shared.SandboxDirs, shared.SandboxFiles), []string{"/workspace/deps"})
	equal(t, []int{len(shared.Env), len(shared.Warnings)}, []int{1, 0})

	replaced := full()
	replaced.SandboxDirs = replaced.SandboxDirs[1:]
	chooseOwn(&replaced, Flags{})
	equal(t, []int{len(replaced.Env), len(replaced.Warnings)}, []int{1, 1})
}

func TestOnlyAVenvOfTheHostsIsCovered(t *testing.T) {
	for name, c := range map[string]struct {
		image, python, madeAt string
		branch, covered       bool
	}{
		"another system":       {"debian", "/usr/bin", "/home/u/p", false, true},
		"the host's own /usr":  {plan.HostImage, "/usr/bin", "/home/u/p", false, false},
		"a Python in the home": {plan.HostImage, "/home/u/python", "/home/u/p", false, true},
		"made inside":          {"debian", "/usr/bin", plan.Workspace, false, false},
		"not in a checkout":    {"debian", "/usr/bin", "/home/u/p", true, false},
	} {
		p := plan.Plan{Project: t.TempDir(), Image: c.image, Branch: c.branch}
		venv := filepath.Join(p.Project, ".venv")
		must(t, os.MkdirAll(venv+"/bin", 0o755))
		must(t, os.WriteFile(venv+"/pyvenv.cfg", []byte("home = "+c.python+"\n"), 0o644))
		must(t, os.WriteFile(venv+"/bin/activate", []byte("VIRTUAL_ENV='"+c.madeAt+"/.venv'\n"), 0o644))
		if CoverHostVenv(&p); slices.Contains(p.SandboxDirs, "/workspace/.venv") != c.covered {
			t.Errorf("%s: its own are %q", name, p.SandboxDirs)
		}
	}
}
