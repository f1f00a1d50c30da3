package workverb

import (
	"context"
	"fmt"
	"time"

	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/live"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/workspace"
	"lazaret/lazaret-launch/internal/workspace/shadow"
)

// goneStoreWait is how long discard waits for a sandbox that is ending.
const goneStoreWait = 30 * time.Second

// explainGone returns an error if name belongs to a project that is no longer where it was.
func (s scene) explainGone(name string) error {
	here := s.storedHere()
	kept := here.owner(name)
	if kept.Key == here.Key || !kept.hasWork(name) {
		return nil
	}
	store, err := shadow.PeekOf(kept.Project, name)
	if err != nil {
		return err
	}
	hint := "if it was moved, run this in its new place\n"
	if store.Works[shadow.Checkout] != nil {
		hint += "otherwise copy what you need from " + store.Tree() + " (but run no git or build there)\n"
	}
	return fail.New(name+" worked in "+kept.Root+", which has gone", hint+"to drop it, run: lazaret-launch discard "+name)
}

// discardGone drops the work of a project that has gone. Nothing can be compared with it, so it always asks.
func (s scene) discardGone(ctx context.Context, here, kept stored, name string, yes bool) error {
	cli.Tell(name + " worked in " + kept.Root + ", which has gone; whatever it did there may exist nowhere else")
	if err := cli.Confirm(yes, "Discard it?", "nothing was discarded"); err != nil {
		return err
	}
	for _, m := range live.All(s.Dirs.Run) {
		if m.Name == name && m.ProjectKey == kept.Key {
			if err := s.stop(m.ID); err != nil {
				return err
			}
		}
	}
	if err := s.catchUp(); err != nil {
		return err
	}
	store, err := shadow.TakeOf(kept.Project, name, goneStoreWait)
	if err != nil {
		return err
	}
	defer store.Release()
	if here.SharesRefsWith(kept.Project) { // it was a worktree of this repository
		hosts, err := workspace.Hosts(ctx, s.Dirs, here.Root)
		if err != nil || len(hosts) == 0 {
			return err
		}
		staying, err := store.Namespace().DropMerged(ctx, hosts[0])
		if err != nil {
			return err
		}
		for _, ref := range staying {
			cli.Tell(shadow.Display(ref) + " stays in your repository, since it is unmerged or checked out")
		}
	}
	if err := own.RemoveTree(ctx, store.Dir); err != nil {
		return fmt.Errorf("cannot remove %s: %w", store.Dir, err)
	}
	return s.discardWithoutWork(ctx, kept, name)
}
