package workspace

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/plan"
	"lazaret/internal/state/trust"
	"lazaret/internal/symlinks"
	"lazaret/internal/treestream"
	"lazaret/lazaret-launch/internal/copyin"
	"lazaret/lazaret-launch/internal/workspace/hostiledir"
	"lazaret/policy/ignore"
	"lazaret/policy/subpath"
)

// maxIgnoreFile bounds a file of ignore rules.
const maxIgnoreFile = 1 << 20

func (w *Workspace) copySource(top string) copyin.Source {
	writable := trust.Writable(w.Dirs.State)
	var own []string
	for _, dir := range []string{w.Dirs.State, w.Dirs.Data, w.Dirs.Run, w.Plan.DataRoot} {
		own = append(own, symlinks.Follow(dir).End)
	}
	return copyin.Source{
		Top: top, IsHome: top != w.Plan.Project,
		WasWritable: func(dir string) bool { return subpath.Within(dir, w.Plan.Project) || writable.Covers(dir) },
		Withheld: func(path string, isDir bool) bool {
			return subpath.Within(path, own...) || w.hidden.Covers(path, isDir)
		},
	}
}

// copyIntoCheckout gives a private checkout the project's files that `copy` names, unless the agent has changed its
// copy since. It returns their names.
func (w *Workspace) copyIntoCheckout() ([]string, error) {
	patterns, _ := copyin.Split(w.Plan.Copy)
	source := w.copySource(w.Plan.Project)
	names := source.Existing(patterns)
	if len(names) == 0 {
		return nil, nil
	}
	checkout, err := hostiledir.Open(w.shadow.Files())
	if err != nil {
		return nil, err
	}
	defer checkout.Release()
	receiver := treestream.Receiver{OpenDir: treestream.Beneath(checkout.Root), KeepNewer: true}
	result, err := source.Send(names, func(stream io.Reader) error {
		if err := receiver.Receive(stream); err != nil { // the agent has put something else there
			return fmt.Errorf("copy: in the private checkout: %w", err)
		}
		return nil
	})
	w.launchNotes = append(w.launchNotes, result.Warnings...)
	return result.Names, err
}

// copyIntoHome gives the sandbox the files of the user's home that `copy` names. Only a program inside knows what
// its home is made of.
func (w *Workspace) copyIntoHome(ctx context.Context, inside []string) ([]string, error) {
	_, patterns := copyin.Split(w.Plan.Copy)
	if len(patterns) == 0 {
		return nil, nil
	}
	source := w.copySource(w.Dirs.Home)
	names := source.Existing(patterns)
	if len(names) == 0 {
		return nil, nil
	}
	result, err := source.Send(names, func(stream io.Reader) error {
		argv := slices.Concat(inside, []string{plan.ClientPath, treestream.MergeVerb, plan.Home})
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Stdin = stream
		// Only Lazaret's own program writes this: nothing else is running yet.
		if said, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("copy: in the sandbox's home: %s (%w)", escape.Text(strings.TrimSpace(string(said))), err)
		}
		return nil
	})
	return result.Warnings, err
}

// lackingNote names the user's ignored files that a new private checkout does not have.
func (w *Workspace) lackingNote() []string {
	project, err := hostiledir.Open(w.Plan.Project)
	if err != nil {
		return nil
	}
	defer project.Release()
	excludes, _ := os.ReadFile(w.shadow.Repos[0].Host.Path("info/exclude")) // it need not exist
	lacking := lackingIn(project, w.shadow.Files(), ".", ignore.Parse(string(excludes)))
	own := append(plan.InWorkspace(w.Plan.SandboxDirs), w.Made...)
	lacking = slices.DeleteFunc(lacking, func(name string) bool {
		name, isDir := strings.CutSuffix(name, "/")
		return subpath.Within(name, own...) || w.hidden.Rules.Hide.Covers(name, isDir)
	})
	if len(lacking) == 0 {
		return nil
	}
	// Files come first: they are settings, where a directory is mostly a build's.
	isDir := func(name string) bool { return strings.HasSuffix(name, "/") }
	files := slices.DeleteFunc(slices.Clone(lacking), isDir)
	dirs := slices.DeleteFunc(lacking, func(name string) bool { return !isDir(name) })
	return []string{"the private checkout lacks your ignored files: " + nameSome(append(files, dirs...)) +
		"\nname those that it needs in `copy`, or make them with `setup`"}
}

// lackingIn lists the ignored entries under dir that the checkout lacks. A directory's name ends in a slash.
// The rules may be a sandbox's, so git does not read them.
func lackingIn(project hostiledir.Dir, checkout, dir string, rules ignore.Rules) []string {
	const maxEntries = 100_000
	if text, err := project.Read(path.Join(dir, ignore.File), maxIgnoreFile); err == nil {
		rules = rules.With(dir, text)
	}
	// Unlike a Root's, this listing looks at no entry. It only decides what is named to the user.
	entries, _ := os.ReadDir(path.Join(project.Name(), dir))
	var lacking []string
	for _, entry := range entries[:min(len(entries), maxEntries)] {
		name := path.Join(dir, entry.Name())
		ignored, _ := rules.Match(name, entry.IsDir())
		if entry.Name() == ".git" || !ignored && !entry.IsDir() {
			continue
		}
		info, err := os.Lstat(path.Join(checkout, name))
		switch {
		case err == nil && info.IsDir() && entry.IsDir():
			lacking = append(lacking, lackingIn(project, checkout, name, rules)...)
		case err == nil || !ignored:
		case entry.Type() == fs.ModeDir:
			lacking = append(lacking, name+"/")
		default:
			lacking = append(lacking, name)
		}
	}
	return lacking
}
