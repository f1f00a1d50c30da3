package prepared

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/internal/inotify"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/persist/own"
	"lazaret/lazaret-launch/internal/setup/results"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

// sandboxIn has a new checkout, with the input lock.
func sandboxIn(t *testing.T, data, name string) (*Sandbox, Places) {
	places := Places{Workspace: t.TempDir(), Git: t.TempDir()}
	sh(t, places.Workspace, "mkdir src gone .git sub; echo 1 | tee lock src/a gone/b swapped")
	s := &Sandbox{
		Plan: plan.Plan{Branch: true, Setup: &plan.Setup{Inputs: []string{"lock"}}}, Wish: results.Wish{Facts: "facts"},
		Store: own.Of(data, "p", name), Cache: results.CacheOf(data, "p"),
	}
	s.Load()
	return s, places
}

func harvest(t *testing.T, data, command string) results.Result {
	s, places := sandboxIn(t, t.TempDir(), "setup")
	s.Cache = results.CacheOf(data, "p")
	must(t, s.Survey(places))
	sh(t, places.Workspace, command)
	must(t, s.Harvest(places, t.TempDir(), "commit", nil, func(own.Store) error { return nil }))
	return s.Cache.With("facts")[0]
}

const command = `mkdir -p big src/small src/__pycache__ "$(printf 'odd\377')"; head -c 5M /dev/zero >big/lib; touch sub/code
	ln -s /etc/passwd src/small/link; echo 2 >src/a; echo 3 >src/new; chmod 755 src/new; rm -r gone swapped; mkdir swapped`

func TestANewCheckoutBecomesWhatTheSetupLeft(t *testing.T) {
	data := t.TempDir()
	result := harvest(t, data, command)
	if !slices.Equal(result.Mounted, []string{"big"}) {
		t.Errorf("mounted are %q", result.Mounted)
	}
	s, places := sandboxIn(t, data, "task")
	s.Wish.Result = result.Name
	must(t, errors.Join(s.Admit(false), s.Deliver(places), s.Complete(places)))
	_, direct := sandboxIn(t, data, "direct")
	const describe = `find . -printf '%p %y %m %l\n' -type f -exec cat {} \; | sort`
	want := sh(t, direct.Workspace, command+"; rm -r big src/__pycache__; "+describe)
	if got := sh(t, places.Workspace, describe); got != want {
		t.Errorf("it has\n%s\nand not\n%s", got, want)
	}
}

func TestWhenTheCommandIsDue(t *testing.T) {
	data := t.TempDir()
	launch := func(change string, wish results.Wish) error {
		s, places := sandboxIn(t, data, "task")
		s.Wish = wish
		sh(t, places.Workspace, change)
		if err := s.Admit(false); err != nil {
			return err
		}
		if err := s.Deliver(places); err != nil {
			return err
		}
		return s.Complete(places)
	}
	if err := launch("true", results.Wish{Facts: "facts"}); !errors.Is(err, ErrNew) {
		t.Errorf("with no result: %v", err)
	}
	wish := results.Wish{Facts: "facts", Result: harvest(t, data, command).Name}
	givenUp, _ := sandboxIn(t, data, "task")
	givenUp.Wish = wish
	must(t, givenUp.Admit(false))
	must(t, launch("true", wish))
	must(t, launch("echo 2 >src/a", results.Wish{Facts: "facts"}))
	for name, err := range map[string]error{
		"other inputs": launch("echo 2 >lock", wish),
		"a symlink":    launch("mv lock real; ln -s real lock", wish),
		"other facts":  launch("true", results.Wish{Facts: "other"}),
		"no result":    errors.Join(os.RemoveAll(filepath.Join(data, ".setup")), launch("true", wish)),
	} {
		if !errors.Is(err, ErrStale) {
			t.Errorf("with %s: %v", name, err)
		}
	}
}

func TestAFirstLaunchReadsTheInputsAgainOnlyIfTheSetupWroteThem(t *testing.T) {
	for script, want := range map[string]int{command: 1, "mkdir out; echo 2 >>lock": 2} {
		data := t.TempDir()
		s, places := sandboxIn(t, data, "task")
		s.Wish.Result = harvest(t, data, script).Name
		watch, err := inotify.New()
		must(t, err)
		defer watch.Close()
		_, err = watch.Add(places.Workspace, unix.IN_OPEN|unix.IN_CLOSE_NOWRITE) // opens in a row would count as one
		must(t, errors.Join(err, s.Admit(false), s.Deliver(places), s.Complete(places)))
		reads := slices.DeleteFunc(watch.Queued(), func(e inotify.Event) bool {
			return e.Name != "lock" || e.Mask != unix.IN_CLOSE_NOWRITE
		})
		if len(reads) != want {
			t.Errorf("%q: %d reads", script, len(reads))
		}
		again, _ := sandboxIn(t, data, "task")
		must(t, errors.Join(again.Admit(true), again.Deliver(places), again.Complete(places)))
	}
}

func TestACheckoutThatMovesAfterItsDeliveryIsStale(t *testing.T) {
	data := t.TempDir()
	givenUp, places := sandboxIn(t, data, "task")
	givenUp.Wish.Result = harvest(t, data, command).Name
	must(t, givenUp.Admit(false))
	s, _ := sandboxIn(t, data, "task")
	s.Wish = givenUp.Wish
	must(t, errors.Join(s.Admit(true), s.Deliver(places)))
	sh(t, places.Workspace, "echo 2 >lock")
	if err := s.Complete(places); !errors.Is(err, ErrStale) {
		t.Error(err)
	}
}

func TestAResultOutlastsOnlyChangesThatItHasNoPartIn(t *testing.T) {
	r := results.Result{Mounted: []string{"web/node_modules"}, Changed: []string{"README"}}
	for changed, survives := range map[string]bool{
		"src/main.go": true, "web/app.js": true,
		"web/package.json": false, "patches/a/b": false, "README": false, "web": false, "web/node_modules/x": false,
	} {
		if r.Survives([]string{changed}, []string{"*/package.json", "patches"}) != survives {
			t.Errorf("%s: want %v", changed, survives)
		}
	}
}

func TestAResultKnowsWhetherItMayChangeTheInputs(t *testing.T) {
	r := results.Result{Mounted: []string{"node_modules"}, Small: []string{"web/dist"}}
	for input, want := range map[string]bool{
		"*/package.json": false, "lock": false, "web/dist.txt": false, "web": true, ".": true, "*/*/package.json": true,
	} {
		if r.MayChange([]string{input}) != want {
			t.Errorf("%s: want %v", input, want)
		}
	}
}

func TestWhatAnInstallWouldOverwriteOnTheHost(t *testing.T) {
	project := t.TempDir()
	sh(t, project, `mkdir -p web/node_modules/dep api/.venv tests/fixture/node_modules linked
		touch package.json web/node_modules/dep/package.json linked/package.json; ln -s .. linked/node_modules`)
	got := slices.Sorted(slices.Values(hostsOwn(project)))
	if !slices.Equal(got, []string{"api/.venv", "node_modules", "web/node_modules"}) {
		t.Errorf("got %q", got)
	}
}
