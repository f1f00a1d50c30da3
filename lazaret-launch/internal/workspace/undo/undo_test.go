package undo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"lazaret/lazaret-launch/internal/workspace/gittest"
	"lazaret/lazaret-launch/internal/workspace/hostgit"
)

func TestMain(m *testing.M) { gittest.Isolate(m) }

type user struct {
	*gittest.User
	bounds Bounds
	told   []string
}

func newUser(t *testing.T, script string) *user {
	t.Parallel()
	return &user{User: gittest.NewUser(t, script), bounds: DefaultBounds()}
}

func (u *user) project() Project {
	p := Project{Top: u.Project, Store: StoreOf(u.DataRoot, "key"), Bounds: u.bounds}
	git, err := hostgit.New(u.Project)
	gittest.Must(u, err)
	if top, err := hostgit.Open(context.Background(), git, u.Project); err == nil {
		p.Hosts = append([]*hostgit.Repo{top}, top.Submodules(context.Background())...)
	}
	return p
}

// saveLaunch is all of a Draft at once, with nothing hidden.
func (p Project) saveLaunch(ctx context.Context, name string, skip []string) (*Save, error) {
	d, err := p.Begin(ctx, name, skip)
	if err != nil {
		return nil, err
	}
	defer d.Close()
	if _, err := d.Shields(); err != nil {
		return nil, err
	}
	return d.Keep(ctx)
}

func (u *user) launch(skip ...string) []string {
	save, err := u.project().saveLaunch(context.Background(), "a", skip)
	gittest.Must(u, err)
	return save.Shields.Notes()
}

func (u *user) try(request Request) error {
	u.told = nil
	request.Name, request.StateDir = "a", u.Dirs.State
	request.Tell = func(line string) { u.told = append(u.told, line) }
	if request.Confirm == nil {
		request.Confirm = func() error { return nil }
	}
	return u.project().Undo(context.Background(), request)
}

func (u *user) undo(paths ...string) {
	u.Helper()
	gittest.Must(u, u.try(Request{Paths: paths}))
}

func (u *user) copies() string { return u.Sh("cat ../data/.undo/key/copies/* 2>/dev/null | sort") }

func (u *user) differences() (names []string) {
	save, err := u.project().Store.LastLaunch("a")
	gittest.Must(u, err)
	c, err := u.project().Compare(context.Background(), save)
	gittest.Must(u, err)
	defer c.Close()
	for _, d := range c.Differences {
		names = append(names, d.Path)
	}
	return names
}

func TestASaveCopiesOnlyWhatGitLacksAndOnlyOnce(t *testing.T) {
	u := newUser(t, `printf '.env\nbuild/\n' >.gitignore; mkdir build own; echo forced >build/forced; git add -f .; commit b
		git clone -q . ../lib; git submodule -q add ../lib lib; git commit -qm lib
		echo edit >b.txt; echo secret >.env; echo secret >twin; echo big >build/out; echo own >own/x; echo inner >lib/new`)
	u.Sh("mkdir build/many; seq 5 | (cd build/many; xargs touch)")
	u.bounds.IgnoredEntries = 4
	objects := u.Sh("find .git -type f | sort")
	u.launch("own")
	if got := u.copies(); got != "big\nedit\ninner\nsecret" || u.Sh("find .git -type f | sort") != objects {
		t.Fatalf("copies: %s", got)
	}
	inodes := u.Sh("ls -i ../data/.undo/key/copies")
	u.launch("own")
	if u.Sh("ls -i ../data/.undo/key/copies") != inodes || len(u.project().Store.List("a")) != 1 {
		t.Fatal("an unchanged project was saved again")
	}
	u.Sh("echo x | tee build/forced build/out build/new build/many/1 own/x lib/first.txt; : >.gitignore; touch b.txt")
	if got, want := u.differences(), []string{".gitignore", "build/forced", "build/new", "build/out", "lib/first.txt"}; !slices.Equal(got, want) {
		t.Fatal(got)
	}
	u.undo()
	u.Sh(`is "$(cat build/[fo]* build/many/1 own/x lib/first.txt | xargs)" "forced big x x first"; test ! -e build/new`)
}

func TestConvertedFilesComeBackExactlyAndNoFilterRuns(t *testing.T) {
	u := newUser(t, `git config filter.f.clean "touch $PWD/../MARK; tr a-z n-za-m"; git config filter.f.smudge "touch $PWD/../MARK"
		printf 'coded filter=f\ncrlf text\n' >.gitattributes; echo plain >coded; printf 'a\r\n' >crlf; git add . 2>/dev/null
		sleep 0.05; git commit -qm converted; git update-index --force-write-index; rm ../MARK`)
	u.launch()
	u.Sh("rm coded crlf")
	u.undo()
	u.Sh(`is "$(cat coded)" plain; is "$(wc -c <crlf)" 3; test ! -e ../MARK`)
}

func TestWhatExceedsTheBoundsIsNamedAndNeverDeleted(t *testing.T) {
	u := newUser(t, "seq 100 >large; seq 20 >over; seq 19 >fits; mkdir ignored; echo data >ignored/data; sleep 0.05")
	u.bounds = Bounds{File: 100, Total: 90, Files: 10}
	gittest.Says(t, u.launch(), "stay its own: ignored", "large  (over", "over  (a save holds at most")
	u.Sh(`echo more >>large; mv over moved; mv ignored/data rescued; rm fits; seq 100 >first.txt
		mkdir new; seq 100 >new/large; echo junk >new/junk; git init -q repo`)
	u.undo()
	gittest.Says(t, u.told, "large  (cannot be brought back", "new/large  (new, and not deleted", "repo/.git  (new, and not")
	u.Sh(`grep -q more large; test -e moved -a -e rescued -a -e fits -a -e new/large -a ! -e new/junk -a -d repo/.git
		is "$(cat first.txt)" first; is "$(wc -l <first.txt.lazaret-kept)" 100`)
}

func TestPathsAndTakingBack(t *testing.T) {
	u := newUser(t, "mkdir -p d/e; echo 1 >d/e/one; echo 2 >d/e/two; echo 3 >three")
	u.launch()
	u.Sh("rm -r d three; echo junk >junk")
	refused := errors.New("refused")
	if err := u.try(Request{Confirm: func() error { return refused }}); !errors.Is(err, refused) {
		t.Fatal(err)
	}
	gittest.Says(t, u.told, "restore:\n  d/e/one\n  d/e/two\n  three\ndelete:\n  junk")
	u.undo("d/e/one")
	u.Sh("test -e d/e/one -a ! -e d/e/two -a ! -e three -a -e junk")
	u.undo()
	u.Sh("test -e d/e/two -a -e three -a ! -e junk")
	u.undo()
	u.Sh("test -e d/e/one -a ! -e d/e/two -a -e junk")
	gittest.Must(t, u.try(Request{Number: 2}))
	u.Sh("test ! -e d -a -e junk")
	for _, request := range []Request{{Paths: []string{"never"}}, {Paths: []string{".git/config"}}, {Number: 99}} {
		if u.try(request) == nil {
			t.Errorf("%v was accepted", request)
		}
	}
}

func TestADamagedOrLostCopyIsNotRestored(t *testing.T) {
	u := newUser(t, "echo draft >notes")
	u.launch()
	u.Sh("rm notes first.txt; for copy in ../data/.undo/key/copies/*; do echo DRAFT >$copy; done")
	if err := u.try(Request{}); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Fatal(err)
	}
	u.Sh("test ! -e first.txt; rm ../data/.undo/key/copies/*")
	u.undo()
	gittest.Says(t, u.told, "notes  (cannot be brought back")
	u.Sh("test -e first.txt")
}

func TestOldSavesGoWithTheirCopies(t *testing.T) {
	u := newUser(t, "rm -rf .git first.txt .gitignore")
	for i := range maxSaves + 2 {
		u.Sh(fmt.Sprintf("echo %02d >notes", i))
		u.launch()
	}
	store := u.project().Store
	if len(store.List("a")) != maxSaves || !strings.HasPrefix(u.copies(), "02\n") {
		t.Fatal(u.copies())
	}
	for _, age := range []time.Duration{2 * maxAge, maxAge + time.Hour} {
		gittest.Must(t, store.write(&Save{Summary: Summary{Format: format, Name: "b", Time: time.Now().Add(-age)}}))
	}
	gittest.Must(t, store.Forget(t.Context(), "a"))
	if u.copies() != "" || len(store.List("")) != 1 || !slices.Equal(store.Names(), []string{"b"}) {
		t.Fatal(store.List(""))
	}
	gittest.Must(t, store.write(&Save{Summary: Summary{Format: format + 1, Name: "b"}}))
	if _, err := store.LastLaunch("b"); err == nil || !strings.Contains(err.Error(), "newer Lazaret") {
		t.Fatal(err)
	}
}

func TestMountPointsAreNotTheUsers(t *testing.T) {
	u := newUser(t, "mkdir -p .vscode a/b; touch include")
	p := u.project()
	p.MountPoints = []string{".vscode", "a", "a/b", "include"}
	_, err := p.saveLaunch(t.Context(), "a", nil)
	gittest.Must(t, errors.Join(err, os.RemoveAll(u.Project+"/a")))
	if u.Sh("rm -r .vscode include"); len(u.differences()) > 0 {
		t.Fatal(u.differences())
	}
}

func TestADatabaseThatIsOpenIsLeftAlone(t *testing.T) {
	u := newUser(t, "echo old >app.db")
	u.launch()
	u.Sh("echo new | tee app.db app.db-wal junk")
	server, err := os.Open(u.Project + "/app.db")
	gittest.Must(t, err)
	u.undo()
	gittest.Says(t, u.told, "app.db  (part of a database")
	u.Sh("grep -q new app.db; test -e app.db-wal -a ! -e junk")
	gittest.Must(t, server.Close())
}
