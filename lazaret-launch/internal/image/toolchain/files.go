package toolchain

import (
	"context"
	"errors"
	"io/fs"
	"path"

	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/committed"
	"lazaret/lazaret-launch/internal/config/projectfile"
	"lazaret/lazaret-launch/internal/hidden"
	"lazaret/lazaret-launch/internal/image/buildcontext"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/ignore"
	"lazaret/policy/subpath"
)

// projectFiles is what a sandbox's image may be made of: the files that the sandbox itself starts with. For a private
// checkout those are the last commit's, and in place the work tree's.
type projectFiles struct {
	plan       plan.Plan
	work       buildcontext.WorkTree
	commit     *committed.Tree // nil if there is none
	onlyCommit bool
	hidden     *hidden.Set
	ignores    map[string]ignore.Rules // by folder
}

func openFiles(ctx context.Context, d dirs.Dirs, p plan.Plan) (*projectFiles, error) {
	f := &projectFiles{plan: p, ignores: map[string]ignore.Rules{}}
	var err error
	if f.work.Dir, err = hostiledir.Open(p.Project); err != nil {
		return nil, err
	}
	f.commit, err = committed.Open(ctx, d, p.Project)
	if err == nil || errors.Is(err, committed.ErrNone) {
		f.hidden, err = hidden.Find(p, f.isCommitted)
	}
	if err != nil {
		f.close()
		return nil, err
	}
	f.onlyCommit = p.Branch && f.commit != nil
	return f, nil
}

func (f *projectFiles) close() {
	if f == nil {
		return
	}
	f.work.Release()
	if f.commit != nil {
		f.commit.Close()
	}
}

func (f *projectFiles) source() buildcontext.Source {
	if f.onlyCommit {
		return f.commit
	}
	return f.work
}

// text reads a list of what to ignore, which may hold any bytes: those for macOS have a carriage return.
func (f *projectFiles) text(name string) (string, error) {
	if !f.onlyCommit {
		return f.work.Read(name, projectfile.MaxSize)
	}
	data, err := fs.ReadFile(f.commit, name)
	return string(data), err
}

// withheld keeps back what the sandbox cannot read. What git ignores comes only if one of the sources in dir names it,
// and not with "COPY . .".
func (f *projectFiles) withheld(dir string, sources []string) func(name string, isDir bool) bool {
	var named []string
	for _, source := range sources {
		name := path.Join(dir, source)
		if !f.onlyCommit && f.isIgnored(name, true) {
			named = append(named, name)
		}
	}
	return func(name string, isDir bool) bool {
		switch {
		case f.hidden.Covers(path.Join(f.plan.Project, name), isDir),
			subpath.Within(path.Join(plan.Workspace, name), f.plan.SandboxDirs...):
			return true
		case f.onlyCommit, f.isCommitted(name):
			return false
		}
		return f.isIgnored(name, isDir) && !subpath.Within(name, named...)
	}
}

func (f *projectFiles) isCommitted(name string) bool {
	if f.commit == nil {
		return false
	}
	_, err := f.commit.Lstat(name)
	return err == nil
}

func (f *projectFiles) isIgnored(name string, isDir bool) bool {
	return name != "." && f.rulesIn(path.Dir(name)).Ignores(name, isDir)
}

// rulesIn returns the rules of each .gitignore in dir and above.
func (f *projectFiles) rulesIn(dir string) ignore.Rules {
	rules, known := f.ignores[dir]
	if known {
		return rules
	}
	if dir != "." {
		rules = f.rulesIn(path.Dir(dir))
	}
	text, _ := f.text(path.Join(dir, ".gitignore")) // most folders have none
	f.ignores[dir] = rules.With(dir, text)
	return f.ignores[dir]
}
