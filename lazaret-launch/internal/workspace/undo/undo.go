package undo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/hidden"
	"lazaret/lazaret-launch/internal/workspace/transaction"
	"lazaret/policy/subpath"
)

// Request is one undo. No sandbox may be working on the project in place.
type Request struct {
	Name     string
	Number   int      // the save to go back to; 0 for the last launch's
	Paths    []string // relative to the top; none for all
	StateDir string
	Tell     func(line string)
	Confirm  func() error
}

// Undo shows what it will restore and delete, asks, and does that whole or not at all. It first saves the files as
// they are. When they are as at the launch already, it takes the last undo back, unless that one was cut short: then
// this is a second try at the same thing.
func (p Project) Undo(ctx context.Context, request Request) error {
	lock, err := p.Store.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Release()
	finished, err := p.undo(ctx, request)
	p.Store.prune()
	if finished != 0 { // last, so that a kill at any earlier moment leaves the mark
		_ = os.Remove(p.Store.saveFile(finished) + unfinishedMark)
	}
	return err
}

// undo returns the number of the save that takes it back, or 0.
func (p Project) undo(ctx context.Context, request Request) (int, error) {
	targets, err := p.targets(request)
	if err != nil {
		return 0, err
	}
	var left []string
	for i, number := range targets {
		if i > 0 && slices.Contains(p.Store.marks(number), unfinishedMark) {
			request.Tell("the files are as at the launch: the last undo was cut short, and is complete; " +
				takeBack(request.Name, number))
			return number, nil
		}
		r, before, err := p.prepare(ctx, request, number)
		if err != nil {
			return 0, err
		}
		defer r.Close()
		if i == 0 && request.Number == 0 {
			defer tellAll(request.Tell, p.Store.Earlier(r.Save))
		}
		if !r.isEmpty() {
			if err := r.carryOut(ctx, request, before); err != nil {
				return 0, err
			}
			return before.Number, nil
		}
		if i == 0 {
			left = r.left
		}
	}
	request.Tell("nothing to undo" + section("; these stay as they are:", left))
	return 0, nil
}

func tellAll(tell func(string), lines []string) {
	for _, line := range lines {
		tell(line)
	}
}

func takeBack(name string, number int) string {
	return fmt.Sprintf("to take this back: lazaret-launch undo %s --to %d", name, number)
}

// targets returns the saves to try, in order.
func (p Project) targets(request Request) ([]int, error) {
	saves := p.Store.List(request.Name)
	i := slices.IndexFunc(saves, func(s Summary) bool {
		return s.Number == request.Number || request.Number == 0 && !s.ByUndo
	})
	switch {
	case i < 0 && request.Number == 0:
		return nil, ErrNoSave
	case i < 0:
		return nil, fail.New(fmt.Sprintf("%s has no save %d", request.Name, request.Number),
			"see: lazaret-launch undo "+request.Name+" --list")
	case i > 0 && request.Number == 0:
		return []int{saves[i].Number, saves[0].Number}, nil
	}
	return []int{saves[i].Number}, nil
}

// prepare keeps the files as they are, in a save that is not yet written, and plans the way back to another.
func (p Project) prepare(ctx context.Context, request Request, number int) (*restoration, *Save, error) {
	target, err := p.Store.Read(number)
	if err != nil {
		return nil, nil, err
	}
	before := p.newSave(request.Name)
	c, err := p.Compare(ctx, target)
	if err != nil {
		return nil, nil, err
	}
	before.ByUndo, before.Scope, before.Entries = true, target.Scope, c.now
	before.Scope.converts = true // nobody has looked at the attributes that the sandbox left
	if err = c.checkPaths(request.Paths); err == nil {
		if err = c.keepNow(ctx, before); err != nil {
			err = fail.Hint(fmt.Errorf("nothing was changed, since the files as they are cannot be saved: %w", err),
				"check that the disk under "+string(p.Store)+" has room")
		}
	}
	var r *restoration
	if err == nil {
		r, err = c.plan(ctx, request.Paths)
	}
	if err != nil {
		c.Close()
	}
	return r, before, err
}

// keepNow copies what an undo may replace or delete, but for the new files that are hidden.
func (c *Comparison) keepNow(ctx context.Context, before *Save) error {
	secrets, err := hidden.Open(c.DataRoot, c.Top, c.Save.Scope.Hiding)
	if err != nil {
		return err
	}
	for _, d := range c.Differences {
		if !d.Was.Stamp.Exists() && d.Now.Stamp.IsRegular() && secrets.Withholds(c.tree, d.Path) {
			i, _ := search(c.now, d.Path)
			c.now[i].Keeping = Hidden
		}
	}
	k := keeper{Project: c.Project, tree: c.tree, tracked: newTracked(ctx, c.Project), earlier: c.Save}
	toCopy, err := k.sort(ctx, before)
	if err != nil {
		return err
	}
	return eachAtOnce(ctx, toCopy, k.copy)
}

func (c *Comparison) checkPaths(paths []string) error {
	for _, name := range paths {
		if name == "." || find(c.Save.Entries, name).Stamp.Exists() || find(c.now, name).Stamp.Exists() {
			continue
		}
		if subpath.Within(name, c.Save.Scope.Skip...) {
			return fail.New(escape.Text(name)+" is not saved: it was hidden or covered, so the sandbox could not "+
				"change it", "")
		}
		for _, e := range slices.Concat(c.Save.Entries, c.now) {
			if e.Keeping >= Unreadable && subpath.Within(name, e.Path) {
				return fail.New(fmt.Sprintf("%s is not saved: it lies in %s (%s)",
					escape.Text(name), escape.Text(e.Path), e.Keeping.Why(c.Bounds)), "")
			}
		}
		return fail.New("there is no "+escape.Text(name)+" in the project, and there was none at the launch",
			"`lazaret-launch diff "+c.Save.Name+" --stat` lists what has changed")
	}
	return nil
}

// InRepository reports whether the project was a repository then, so that the save may need git's objects.
func (s Summary) InRepository() bool { return len(s.Heads) > 0 }

// IsDamaged reports whether nothing but its number is known.
func (s Summary) IsDamaged() bool { return s.damage != nil }

// Describe says in a few words when and why a save was made.
func (s Summary) Describe() string {
	when := s.Time.Local().Format(time.DateTime)
	if s.damage != nil {
		return "damaged"
	}
	if s.ByUndo {
		return "before the undo of " + when
	}
	return "at the launch of " + when
}

func section(heading string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return heading + "\n  " + strings.Join(lines, "\n  ")
}

func (r *restoration) carryOut(ctx context.Context, request Request, before *Save) error {
	restored, deleted := r.lines()
	request.Tell("this puts the files back as they were " + r.Save.Describe() + ", whoever has changed them since" +
		section("\nrestore:", restored) + section("\ndelete:", deleted) + section("\nleave:", r.left))
	if !r.Save.sameHeads(before) {
		request.Tell("your HEAD has moved since then, and stays: git will show the restored files as changed")
	}
	if err := request.Confirm(); err != nil {
		return err
	}
	if err := r.Store.write(before); err != nil {
		return err
	}
	options := transaction.Options{StateDir: request.StateDir, Top: r.Top, What: "undo", Tell: request.Tell}
	if len(r.Hosts) > 0 {
		options.Shelters = []string{r.Hosts[0].GitDir}
	}
	err := transaction.Run(ctx, options, func(t *transaction.Transaction) error {
		if err := r.addSteps(ctx, t); err != nil {
			return err
		}
		return t.Apply(ctx)
	})
	if errors.Is(err, transaction.ErrUnchanged) {
		r.Store.remove(before.Number)
	}
	if err != nil {
		return err
	}
	request.Tell(fmt.Sprintf("restored %d and deleted %d; %s",
		len(restored), len(deleted), takeBack(request.Name, before.Number)))
	return nil
}
