package undo

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"lazaret/lazaret-launch/internal/workspace/gittest"
	"lazaret/policy/hide"
)

func TestADamagedSaveIsRefusedByNameAndKept(t *testing.T) {
	u := newUser(t, "echo monday >notes")
	u.launch()
	u.Sh("echo tuesday >notes; echo mine >new")
	u.launch()
	u.Sh("echo junk >notes")
	store := u.project().Store
	whole, err := os.ReadFile(store.saveFile(2))
	gittest.Must(t, err)
	for at := 0; at < len(whole); at += 37 {
		flipped := slices.Clone(whole)
		flipped[at] ^= 4
		for _, data := range [][]byte{flipped, whole[:at]} {
			gittest.Must(t, os.WriteFile(store.saveFile(2), data, 0o600))
			if _, err := store.LastLaunch("a"); err == nil || !strings.Contains(err.Error(), "saves/2") {
				t.Fatalf("at byte %d of %d: %v", at, len(data), err)
			}
		}
	}
	gittest.Must(t, os.Truncate(store.saveFile(2), 0))
	if err := u.try(Request{}); err == nil || len(store.List("b")) > 0 {
		t.Fatal(err, store.List("b"))
	}
	u.Sh("grep -q junk notes; test -e new")
	u.launch()
	gittest.Says(t, []string{u.copies(), store.List("a")[1].Describe()}, "tuesday", "damaged")
	gittest.Must(t, u.try(Request{Number: 1}))
	gittest.Must(t, store.Forget(t.Context(), "a"))
	u.Sh(`grep -q monday notes; is "$(find ../data/.undo -type f)" ""`)
}

func TestASecondTryDoesNotTakeTheFirstBack(t *testing.T) {
	u := newUser(t, "echo mine >notes")
	u.launch()
	u.Sh("echo junk >notes")
	request := Request{Name: "a", StateDir: u.Dirs.State, Tell: func(string) {}, Confirm: func() error { return nil }}
	_, err := u.project().undo(t.Context(), request) // all but its last step
	gittest.Must(t, err)
	u.undo()
	gittest.Says(t, u.told, "cut short", "--to 2")
	u.Sh("grep -q mine notes")
	u.undo()
	u.Sh("grep -q junk notes")
}

func TestALaterLaunchHidesNoDamage(t *testing.T) {
	u := newUser(t, "echo precious >notes; echo draft >mine")
	store := u.project().Store
	u.launch()
	first, err := store.LastLaunch("a")
	gittest.Must(t, err)
	u.Sh("rm notes; echo x | tee planted accepted mine; git add accepted; git commit -qm accepted")
	u.launch()
	u.undo()
	gittest.Says(t, u.told, "nothing to undo", ": mine, notes, planted\n", "--to 1") // as after a kill, all is suspect
	store.NoteChanged(first, []string{"accepted", "notes", "planted"})
	u.undo()
	gittest.Says(t, u.told, ": notes, planted\n")
}

func TestASmallIgnoredDirectoryComesBack(t *testing.T) {
	u := newUser(t, `printf 'data/\nlinked/\n' >.gitignore; mkdir -p data/in linked; echo precious >data/in/x
		ln first.txt linked/store`)
	gittest.Says(t, u.launch(), "stay its own: linked", "first.txt  (a hard link)")
	u.Sh("rm -r data")
	u.undo()
	u.Sh("grep -q precious data/in/x")
}

func TestASecretThatCameLaterIsNeitherCopiedNorDeleted(t *testing.T) {
	u := newUser(t, "")
	u.launch()
	u.Sh("echo made-up >.env.local; echo junk >junk")
	u.undo()
	gittest.Says(t, u.told, ".env.local  (new, and not deleted")
	if u.Sh("test -e .env.local -a ! -e junk"); u.copies() != "junk" {
		t.Fatal(u.copies())
	}
}

func TestHidingAFileDeletesItsCopyUnlessThatIsNeeded(t *testing.T) {
	u := newUser(t, "echo made-up >key; echo original >damaged; echo shared | tee twin plain")
	store := u.project().Store
	u.launch()
	first, err := store.LastLaunch("a")
	gittest.Must(t, err)
	store.NoteChanged(first, nil)
	u.Sh("echo junk >damaged")
	d, err := u.project().Begin(t.Context(), "a", nil)
	gittest.Must(t, err)
	defer d.Close()
	d.Leave(hide.Settings{}, []string{"key", "damaged", "twin"}, nil)
	_, err = d.Keep(t.Context())
	if err != nil || u.copies() != "original\nshared" {
		t.Fatal(u.copies(), err)
	}
}

func TestManyShieldsBecomeFewAndStillCoverAll(t *testing.T) {
	files, names := map[string]string{}, []string{"top"}
	for i := range 3 * maxShields {
		names = append(names, fmt.Sprintf("flat/%d", i), fmt.Sprintf("deep/%d/%d/file", i%7, i))
	}
	for _, name := range names {
		files[name] = "why"
	}
	shields := gather(files, map[string]bool{"flat/inner": true})
	if len(shields.Views) != 8 || len(shields.ReadOnly) != 1 {
		t.Error(shields)
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !shields.Covers(name) }); i >= 0 {
		t.Error(names[i])
	}
}
