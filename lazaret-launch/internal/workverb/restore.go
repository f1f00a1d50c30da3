package workverb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/stored"
	"lazaret/lazaret-launch/internal/stored/absent"
	"lazaret/lazaret-launch/internal/stored/shelf"
	"lazaret/lazaret-launch/internal/workspace/shadow"
)

func (s scene) restore(ctx context.Context, operands []string, flags launchreview.Flags) error {
	projects, err := s.reachable(flags.Project)
	if err != nil {
		return err
	}
	all, labels, err := discardedIn(projects)
	err = errors.Join(err, absent.ExplainDamage(projects[0]))
	if len(operands) == 0 {
		return errors.Join(listDiscarded(all), err)
	}
	at := slices.Index(labels, operands[0])
	if at < 0 && err != nil {
		return err
	} else if at < 0 {
		return notDiscarded(projects[0], operands[0], labels)
	}
	d := all[at]
	p := projects[slices.IndexFunc(projects, func(p stored.Project) bool { return p.Key == d.ProjectKey })]
	if _, isLive := s.liveIn(p, d.Name); isLive || p.Has(d.Name) {
		return shelf.NameTaken(d)
	}
	if shadow.Namespace(d.Namespace).IsTaken(p.Project, d.Name) {
		return fail.New("another worktree has a sandbox named "+d.Name+" now, on the same branch, so nothing was restored",
			"discard that one first; `lazaret-launch ps -a` says where it is")
	}
	if err := s.shelf().Restore(ctx, p, d); err != nil {
		return err
	}
	cli.Tell("restored " + d.Name + " in " + p.Root)
	return nil
}

func discardedIn(projects []stored.Project) (all []shelf.Discarded, labels []string, err error) {
	for _, p := range projects {
		var own []shelf.Discarded
		own, err = shelf.Of(p) // the error is the same for each
		all = append(all, own...)
	}
	for _, d := range all {
		labels = append(labels, d.Label)
	}
	return all, labels, err
}

func notDiscarded(p stored.Project, name string, labels []string) error {
	hint := "a sandbox is kept for seven days, unless it is purged or the disk needs the room"
	if len(labels) > 0 {
		hint += "\nthese can be restored: " + strings.Join(labels, ", ")
	}
	for _, other := range p.Others() {
		if absent.IsDiscarded(other, name) {
			hint += "\nfor another project's: lazaret-launch restore " + name + absent.ProjectFlag(other)
		}
	}
	return fail.New("there is no discarded sandbox named "+escape.Text(name)+" in "+p.Root, hint)
}

func listDiscarded(all []shelf.Discarded) error {
	if len(all) == 0 {
		cli.Tell("no sandbox of this project is discarded")
		return nil
	}
	const minutes = "2006-01-02 15:04"
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "NAME\tDISCARDED\tKEPT UNTIL") // Flush reports a failure
	for _, d := range all {
		at := stored.TimeOf(d.ID)
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\n", d.Label, at.Format(minutes), at.Add(stored.Keep).Format(minutes))
	}
	return table.Flush()
}

func (s scene) namesDiscarded(context.Context, question) (answer, error) {
	_, labels, err := discardedIn([]stored.Project{s.here()})
	return answer{Names: labels}, err
}
