// Package model runs random sequences of launches and verbs over two projects, with real git and sandboxes that have
// no walls. Every text that the user or a sandbox wrote must stay within reach, unless the user purged it.
package model

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/stored"
	"lazaret/lazaret-launch/internal/stored/shelf"
	"lazaret/lazaret-launch/internal/workspace/gittest"
)

var (
	steps     = flag.Int("steps", 120, "how many steps to take in all")
	firstSeed = flag.Int("seed", 0, "the seed of the first episode")
)

// episode is how many steps one pair of projects lives.
const episode = 40

func TestMain(m *testing.M) {
	os.Stderr, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0) // what the verbs say
	gittest.Isolate(m)
}

func TestNothingIsLost(t *testing.T) {
	for n := range (*steps + episode - 1) / episode {
		seed := *firstSeed + n
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, seed)
			for range episode {
				w.step()
			}
			w.audit()
		})
	}
}

// world is the two projects, and what they should hold.
type world struct {
	*testing.T
	random   *rand.Rand
	projects [2]*project
	written  int
}

type project struct {
	*gittest.User
	key       string                // once it has one
	texts     []string              // the user's, and all that a sandbox wrote in place
	sandboxes map[string]*sandbox   // by name
	discarded map[string][]*sandbox // by name, oldest first
	saves     map[string]int        // how many each name has made
	lost      map[*sandbox]string   // the ids of those whose record on the shelf was damaged
}

type sandbox struct {
	texts     []string
	isDamaged bool
}

func newWorld(t *testing.T, seed int) *world {
	w := &world{T: t, random: rand.New(rand.NewPCG(uint64(seed), 26))}
	for i := range w.projects {
		u := gittest.NewUser(t, "")
		if i > 0 {
			u.Dirs, u.DataRoot = w.projects[0].Dirs, w.projects[0].DataRoot
		}
		w.projects[i] = &project{
			User: u, sandboxes: map[string]*sandbox{}, discarded: map[string][]*sandbox{}, saves: map[string]int{},
			lost: map[*sandbox]string{},
		}
	}
	return w
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

// text returns a new word, and adds it to what must be found.
func (w *world) text(owner *[]string) string {
	w.written++
	word := fmt.Sprintf("text%dx", w.written)
	*owner = append(*owner, word)
	return word
}

func (w *world) step() {
	moves := []func(*world, *project, string){
		(*world).launch, (*world).launch, (*world).launch, (*world).edit, (*world).commit, (*world).move,
		(*world).merge, (*world).undo, (*world).discard, (*world).discard, (*world).discardMerged, (*world).purge,
		(*world).restore, (*world).restore, (*world).kill, (*world).truncate,
	}
	p, name := w.projects[w.random.IntN(2)], []string{"a", "b"}[w.random.IntN(2)]
	moves[w.random.IntN(len(moves))](w, p, name)
	for _, p := range w.projects {
		w.checkNames(p)
	}
}

// checkNames looks a project up by its key, since a verb in the right place would also note that it has moved.
func (w *world) checkNames(p *project) {
	w.Helper()
	all := stored.Project{DataRoot: p.DataRoot, StateDir: p.Dirs.State}.Others()
	at := slices.IndexFunc(all, func(known stored.Project) bool { return known.Key == p.key })
	if at < 0 {
		return
	}
	if got, want := all[at].Names(), slices.Sorted(maps.Keys(p.sandboxes)); !slices.Equal(got, want) {
		w.Fatalf("%s has the sandboxes %q, want %q", p.Project, got, want)
	}
	list, _ := shelf.Of(all[at])
	if want := len(p.discarded["a"]) + len(p.discarded["b"]); len(list) != want {
		w.Fatalf("%s has %d discarded sandboxes, want %d", p.Project, len(list), want)
	}
}

// audit restores each discarded sandbox in turn, after a gc, and looks for every text where the user would.
func (w *world) audit() {
	for _, p := range w.projects {
		p.Sh("git gc -q --prune=now")
		for _, name := range []string{"a", "b"} {
			for range len(p.discarded[name]) + 1 {
				if s := p.sandboxes[name]; s != nil {
					w.expect(p, name, s.texts, p.search(p.placesOf(name)...))
					w.must(p.verb("discard", launchreview.Flags{Yes: true}, name))
					p.setAside(name)
				}
				if len(p.discarded[name]) > 0 {
					w.restoreAt(p, name, 0)
				}
			}
		}
		for s, id := range p.lost {
			w.fails(p.verb("restore", launchreview.Flags{}), id)
			found := p.search(p.DataRoot+"/.discarded/"+id, p.Dirs.State+"/discarded/"+id)
			w.expect(p, id, s.texts, found+p.Sh("git log --all -p"))
		}
		w.expect(p, "the user", p.texts, p.search(p.DataRoot+"/.undo"))
	}
}

// search returns the texts in some directories, in the project's files, and in the commits of its ordinary refs.
func (p *project) search(dirs ...string) string {
	return p.Sh(`git log --exclude='refs/lazaret-discarded/*' --all -p
		grep -rahos 'text[0-9]*x' --exclude-dir=.git . ` + strings.Join(dirs, " ") + " || true")
}

func (w *world) expect(p *project, whose string, texts []string, output string) {
	w.Helper()
	found := regexp.MustCompile(`text\d+x`).FindAllString(output, -1)
	for _, text := range texts {
		if !slices.Contains(found, text) {
			w.Fatalf("in %s, %s of %s is lost", p.Project, text, whose)
		}
	}
}

func (w *world) must(err error) {
	w.Helper()
	gittest.Must(w, err)
}

func (w *world) fails(err error, text string) {
	w.Helper()
	if !strings.Contains(fmt.Sprint(err), text) {
		w.Fatalf("got %v, want an error with %q", err, text)
	}
}
