// Package absent tells the user why a project has no sandbox of some name, and what to do.
package absent

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/stored"
	"lazaret/lazaret-launch/internal/stored/shelf"
	"lazaret/lazaret-launch/internal/workspace/identity"
	"lazaret/lazaret-launch/internal/workspace/shadow"
)

// IsDiscarded reports whether a project has a sandbox of this name that can be restored.
func IsDiscarded(p stored.Project, name string) bool {
	all, _ := shelf.Of(p) // restore names a damaged one
	return slices.ContainsFunc(all, func(d shelf.Discarded) bool { return d.Name == name })
}

// ExplainWork returns an error if the work of name cannot be read, or is not the current project's any more.
func ExplainWork(here stored.Project, name string) error {
	if _, err := here.Work(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if here.Has(name) {
		return nil
	}
	return Explain(here, name)
}

// ExplainDamage names the records of projects that cannot be read, if one of them may be this project's.
func ExplainDamage(p stored.Project) error {
	if p.Key != "" {
		return nil
	}
	return identity.Damage(p.DataRoot)
}

// Explain says what has become of a sandbox that a project does not have, or returns nil if nothing is known.
func Explain(p stored.Project, name string) error {
	if err := ExplainDamage(p); err != nil {
		return err
	}
	var hints []string
	if IsDiscarded(p, name) {
		hints = append(hints, "this project's was discarded; to bring it back: lazaret-launch restore "+name)
	}
	cause := noWork(p, name)
	for _, other := range p.Others() {
		if other.Has(name) && other.Gone() {
			cause += "; one worked in " + other.Root + ", which has gone"
			hints = append(hints, aboutGone(other, name)...)
		}
	}
	if len(hints) == 0 {
		return nil
	}
	return fail.New(cause, strings.Join(hints, "\n"))
}

func noWork(p stored.Project, name string) string {
	return "there is no work of a sandbox named " + name + " in " + p.Root
}

func aboutGone(p stored.Project, name string) []string {
	lines := []string{"if " + p.Root + " was moved, run this in its new place"}
	if store, err := shadow.PeekOf(p.Project, name); err == nil && store.Works[shadow.Checkout] != nil {
		lines = append(lines, "otherwise copy what you need from "+store.Tree()+" (but run no git or build there)")
	}
	return append(lines, "to drop it, run: lazaret-launch discard "+name+ProjectFlag(p))
}

// ProjectFlag is the part of a command line that names p.
func ProjectFlag(p stored.Project) string { return " --project " + escape.ShellWord(p.Root) }

// Missing is the error for a name that a project does not have.
func Missing(p stored.Project, name string) error {
	if err := Explain(p, name); err != nil {
		return err
	}
	hint := "run this in the project where it was launched; `lazaret-launch ps -a` lists them"
	if names := p.Names(); len(names) > 0 {
		hint = "this project has: " + strings.Join(names, ", ")
	}
	return fail.New(noWork(p, name), hint)
}
