package model

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"lazaret/internal/plan"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/proto/keeperwork"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/stored"
	"lazaret/lazaret-launch/internal/stored/shelf"
	"lazaret/lazaret-launch/internal/workspace"
	"lazaret/lazaret-launch/internal/workspace/aside"
	"lazaret/lazaret-launch/internal/workspace/gittest"
	"lazaret/lazaret-launch/internal/workspace/identity"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/lazaret-launch/internal/workspace/userside"
	"lazaret/lazaret-launch/internal/workverb"
)

// maxSaves keeps an episode within the number of saves that undo promises.
const maxSaves = 9

var yes = launchreview.Flags{Yes: true}

func (p *project) verb(name string, flags launchreview.Flags, operands ...string) error {
	scene := launchreview.Scene{Dirs: p.Dirs, DataRoot: p.DataRoot, Project: p.Project}
	order, err := json.Marshal(launchreview.Verb{Scene: scene, Name: name, Flags: flags})
	err = cmp.Or(err, workverb.Main(append([]string{string(order)}, operands...)))
	p.Logf("%s: %s %+v %q: %v", p.key, name, flags, operands, err)
	return err
}

func (p *project) stored() stored.Project { return stored.At(p.Dirs.State, p.DataRoot, p.Project) }

func (p *project) placesOf(name string) []string {
	return []string{
		identity.WorkDir(p.DataRoot, p.key, name), own.Of(p.DataRoot, p.key, name).Root(),
		outcome.Of(p.Dirs.State, p.key, name).Dir(),
	}
}

func (p *project) setAside(name string) {
	p.discarded[name] = append(p.discarded[name], p.sandboxes[name])
	delete(p.sandboxes, name)
}

// launch is in place or in a checkout, and is sometimes killed before its commits have been fetched.
func (w *world) launch(p *project, name string) {
	inPlace, isKilled := w.oneIn(3) && p.saves[name] < maxSaves, w.oneIn(4)
	w.Logf("%s: launch %s, in place %t, killed %t", p.key, name, inPlace, isKilled)
	launch := keeperwork.Launch{Dirs: p.Dirs, ID: fmt.Sprint(name, "-", w.written), Name: name}
	launch.Plan = plan.Plan{Project: p.Project, DataRoot: p.DataRoot, Profile: "shell", Branch: !inPlace}
	space := &workspace.Workspace{Launch: launch}
	defer space.Close()
	layout, err := space.Prepare(w.Context())
	s := cmp.Or(p.sandboxes[name], &sandbox{})
	if s.isDamaged {
		w.fails(err, identity.WorkRecord)
		return
	}
	w.must(err)
	p.sandboxes[name], p.key = s, p.stored().Key
	box := gittest.NewSandbox(w.T, layout.Mounts, layout.Files)
	_, err = space.Ready(w.Context(), box.Prefix)
	w.must(err)

	owner, script := &s.texts, ""
	if inPlace {
		owner, script = &p.texts, "rm -f mine-*\n"
		p.saves[name]++
	}
	for _, deed := range []string{
		"commit %s", "echo %s >%[1]s", "mkdir -p ignored; echo %s >ignored/%[1]s",
		"git switch -qc %s; commit %[1]s; git switch -q -",
	} {
		isOnlyInside := strings.HasPrefix(deed, "git switch") && (inPlace || isKilled)
		isInView := inPlace && strings.Contains(deed, "ignored")
		if w.oneIn(2) && !isOnlyInside && !isInView {
			script += fmt.Sprintf(deed, w.text(owner)) + "\n"
		}
	}
	box.Sh(script)
	w.keepLogAndConversation(p, name, s)
	if !isKilled {
		space.Finish(w.Context(), box.Prefix)
	}
}

func (w *world) keepLogAndConversation(p *project, name string, s *sandbox) {
	held, err := outcome.Of(p.Dirs.State, p.key, name).Hold(w.Context())
	w.must(err)
	defer held.Release()
	w.must(held.Write(outcome.Record{Name: name, ProjectKey: p.key, DataRoot: p.DataRoot, Ended: time.Now()}))
	dir, err := own.Of(p.DataRoot, p.key, name).Make("/root/talk", nil)
	w.must(err)
	p.Sh(fmt.Sprintf("echo %s >>%s; echo %s >>%s/said", w.text(&s.texts), held.LogPath(), w.text(&s.texts), dir))
}

func (w *world) edit(p *project, _ string) {
	p.Sh(fmt.Sprintf("echo %s >mine-%[1]s", w.text(&p.texts)))
}

func (w *world) commit(p *project, _ string) { p.Sh("git add -A; git commit -q --allow-empty -m mine") }

// move sometimes puts another repository where the project was, in which no verb may reach its sandboxes.
func (w *world) move(p *project, name string) {
	old, user := p.Project, *p.User
	p.Project += "m"
	w.must(os.Rename(old, p.Project))
	w.Logf("%s: moved to %s", p.key, p.Project)
	if w.oneIn(2) {
		p.Sh("git init -q " + old)
		stranger := &project{User: &user}
		w.fails(stranger.verb("discard", launchreview.Flags{Yes: true, Purge: true}, name), "no work of")
		_ = stranger.verb("discard", launchreview.Flags{Yes: true, Merged: true})
		_ = stranger.verb("discard", launchreview.Flags{Yes: true, Purge: true})
	}
}

func (w *world) merge(p *project, name string) {
	err := p.verb("merge", yes, name)
	switch s := p.sandboxes[name]; {
	case s == nil:
		w.fails(err, "no work of")
	case s.isDamaged:
		w.fails(err, identity.WorkRecord)
	case err != nil:
		w.fails(err, "nothing was merged")
	}
}

func (w *world) undo(p *project, name string) {
	if saves := p.saves[name]; saves > 0 && saves < maxSaves {
		w.must(p.verb("undo", yes, name))
		p.saves[name]++
	}
}

func (w *world) discard(p *project, name string) {
	if err := p.verb("discard", yes, name); p.sandboxes[name] == nil {
		w.fails(err, "no work of")
	} else {
		w.must(err)
		p.setAside(name)
	}
}

// discardMerged may take only a sandbox whose committed and uncommitted texts the user has.
func (w *world) discardMerged(p *project, _ string) {
	files := map[string][]string{}
	for name := range p.sandboxes {
		tree := identity.WorkDir(p.DataRoot, p.key, name) + "/branch/tree"
		files[name] = strings.Fields(p.Sh("cat " + tree + "/text* 2>/dev/null || true"))
	}
	_ = p.verb("discard", launchreview.Flags{Yes: true, Merged: true}) // it names a damaged record
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !p.stored().Has(name) {
			w.expect(p, "merged "+name, files[name], p.Sh("git log -p main"))
			p.setAside(name)
		}
	}
}

func (w *world) purge(p *project, name string) {
	if w.oneIn(2) {
		_ = p.verb("discard", launchreview.Flags{Yes: true, Purge: true}, name) // checkNames judges it
		delete(p.sandboxes, name)
		delete(p.discarded, name)
	}
}

func (w *world) restore(p *project, name string) {
	switch count := len(p.discarded[name]); {
	case count == 0 && p.verb("restore", yes, name) == nil:
		w.Fatal("restored what was not discarded")
	case count == 0:
	case p.sandboxes[name] != nil:
		w.fails(p.verb("restore", yes, name), "nothing was restored")
	default:
		w.restoreAt(p, name, w.random.IntN(count))
	}
}

func (w *world) restoreAt(p *project, name string, at int) {
	label := name
	if at < len(p.discarded[name])-1 {
		label += fmt.Sprint(".", at+1)
	}
	w.must(p.verb("restore", yes, label))
	p.takeBack(name, at)
}

func (p *project) takeBack(name string, at int) {
	p.sandboxes[name] = p.discarded[name][at]
	p.discarded[name] = slices.Delete(p.discarded[name], at, at+1)
}

// kill ends a discard or a restore just before or after git's part, and has the next command finish it.
func (w *world) kill(p *project, name string) {
	sound := aside.Shelf(p.Dirs, func(string) {})
	dying, isLate := sound, w.oneIn(2)
	dying.MoveRefs = func(ctx context.Context, d shelf.Discarded, way shelf.Way) error {
		if isLate {
			w.must(sound.MoveRefs(ctx, d, way))
		}
		runtime.Goexit()
		return nil
	}
	var process sync.WaitGroup
	if s, count := p.sandboxes[name], len(p.discarded[name]); s != nil && !s.isDamaged {
		d := w.describe(p, name)
		process.Go(func() { _ = dying.Discard(w.Context(), p.stored(), d, false) })
		p.setAside(name)
	} else if s == nil && count > 0 {
		all, _ := shelf.Of(p.stored())
		d := all[slices.IndexFunc(all, func(d shelf.Discarded) bool { return d.Label == name })]
		process.Go(func() { _ = dying.Restore(w.Context(), p.stored(), d) })
		p.takeBack(name, count-1)
	}
	process.Wait()
	w.Logf("%s: killed a move of %s, late %t", p.key, name, isLate)
	w.must(sound.Settle(w.Context(), time.Now()))
}

func (w *world) describe(p *project, name string) shelf.Discarded {
	store, err := shadow.Peek(p.DataRoot, p.Project, name)
	w.must(err)
	hosts, err := userside.Hosts(w.Context(), p.Dirs, p.Project)
	w.must(err)
	refs, _, err := aside.Refs(w.Context(), store, hosts, false)
	w.must(err)
	return shelf.Discarded{Name: name, RefsKey: p.key, Namespace: name, Refs: refs}
}

// truncate cuts a record short, as a loss of power may. Each must then be named, and cost no text.
func (w *world) truncate(p *project, name string) {
	cut := func(file string) {
		w.Logf("truncating %s", file)
		w.must(os.Truncate(file, int64(w.random.IntN(2)*20)))
	}
	s, places := p.sandboxes[name], p.placesOf(name)
	switch kind := w.random.IntN(4); {
	case kind == 0 && len(p.discarded[name]) > 0:
		all, _ := shelf.Of(p.stored())
		id := all[slices.IndexFunc(all, func(d shelf.Discarded) bool { return d.Name == name })].ID
		cut(p.Dirs.State + "/discarded/" + id + "/record")
		p.lost[p.discarded[name][0]], p.discarded[name] = id, p.discarded[name][1:]
	case s == nil || s.isDamaged:
	case kind == 1:
		cut(places[0] + "/" + identity.WorkRecord)
		s.isDamaged = true
		w.fails(p.verb("diff", yes, name), identity.WorkRecord)
	case kind == 2:
		cut(places[2] + "/record.json")
	default:
		file := p.stored().Dir + "/.project.json"
		whole, err := os.ReadFile(file)
		w.must(err)
		cut(file)
		w.fails(p.verb("diff", yes, name), file)
		w.fails(p.verb("discard", yes, name), file)
		w.must(os.WriteFile(file, whole, 0o600))
	}
}
