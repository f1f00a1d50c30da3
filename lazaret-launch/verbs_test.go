package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/event"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/controlverb"
	"lazaret/lazaret-launch/internal/filter/recording"
	"lazaret/lazaret-launch/internal/overview"
	"lazaret/lazaret-launch/internal/proto/launchcontrol"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/workspace/identity"
	"lazaret/lazaret-launch/internal/workverb"
	"lazaret/policy/ending"
)

// desk runs verbs in this process, for a user who has only temporary directories and starts no sandbox.
type desk struct {
	*testing.T
	dirs dirs.Dirs
}

func newDesk(t *testing.T) desk {
	for _, variable := range []string{"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"} {
		t.Setenv(variable, "")
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_RUNTIME_DIR", t.TempDir())
	t.Setenv("PATH", os.Getenv("PATH")) // verbs change it
	t.Chdir(t.TempDir())
	helpers := map[string]func([]string) error{launchreview.Program: workverb.Main, launchcontrol.Program: controlverb.Main}
	become = func(_ dirs.Dirs, name string, args ...string) error { return helpers[name](args) }
	found, err := dirs.Find()
	d := desk{t, found}
	d.must(err)
	return d
}

func (d desk) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// expect runs a command line, and returns its stdout. Each text must be there or on stderr.
func (d desk) expect(line string, status int, texts ...string) string {
	d.Helper()
	dir := d.TempDir()
	for name, stream := range map[string]**os.File{"out": &os.Stdout, "err": &os.Stderr} {
		file, err := os.Create(filepath.Join(dir, name))
		d.must(err)
		defer func(real *os.File) { *stream = real }(*stream)
		defer file.Close()
		*stream = file
	}
	err := runVerb(strings.Fields(line))
	got, isStatus := errors.AsType[cli.ExitStatus](err)
	if err != nil && !isStatus {
		fail.Print(os.Stderr, program, err)
		if got = fail.ExitLazaret; errors.As(err, &cli.UsageError{}) {
			got = fail.ExitUsage
		}
	}
	out, _ := os.ReadFile(filepath.Join(dir, "out"))
	said, _ := os.ReadFile(filepath.Join(dir, "err"))
	all := string(out) + string(said)
	for _, text := range append(texts, "") {
		if int(got) != status || !strings.Contains(all, text) {
			d.Fatalf("%s: want status %d and %q, got status %d and:\n%s", line, status, text, got, all)
		}
	}
	return string(out)
}

// start plays the keeper of a sandbox in the current directory that prints output.
func (d desk) start(name, output string) (end func(int, ending.Cause)) {
	root, err := os.Getwd()
	d.must(err)
	project, err := identity.Of(d.dirs.Data, root)
	d.must(err)
	r := outcome.Record{
		ID: name + "-1", Name: name, Profile: "shell", Project: root, ProjectKey: project.Key, DataRoot: d.dirs.Data,
		Started: time.Now(),
	}
	held, err := r.Folder(d.dirs.State).Hold(d.Context())
	d.must(err)
	d.must(held.Write(r))
	file, err := os.OpenFile(held.LogPath(), os.O_RDWR|os.O_CREATE, 0o600)
	d.must(err)
	log, err := recording.Open(file, nil, 24, 80)
	d.must(err)
	log.Write([]byte(output))
	return func(status int, cause ending.Cause) {
		r.End(time.Now(), status, cause)
		d.must(errors.Join(log.Close(), held.Write(r)))
		held.Release()
	}
}

func TestEndedSandboxesAreListedReadAndDiscarded(t *testing.T) {
	d := newDesk(t)
	d.start("good", "one\r\ntwo\r\n")(0, ending.Cause{})
	d.start("bad", "")(3, ending.Cause{Text: "the disk is full\x1b[c"})
	d.start("halted", "")(143, ending.Stopped())
	d.expect("ps -a", 0, "done", "failed (3)", "stopped", `the disk is full\x1b[c`)
	if out := d.expect("ps --json", 0); out != "[]\n" {
		t.Errorf("running: %s", out)
	}
	var rows []overview.Row
	d.must(json.Unmarshal([]byte(d.expect("ps -a --json", 0)), &rows))
	if len(rows) != 3 || rows[1].Name != "bad" || *rows[1].ExitStatus != 3 || rows[1].State != "ended" {
		t.Errorf("listed: %+v", rows)
	}
	if out := d.expect("logs good --tail 1", 0) + d.expect("logs -f good", 0); out != "two\none\ntwo\n" {
		t.Errorf("the log: %q", out)
	}
	d.expect("logs good --tail -1", 2, "not a number of lines")
	d.expect("logs ../good", 2, "not a valid sandbox name")
	d.expect("wait good bad halted", 3, "bad ended with status 3: the disk is full")
	d.expect("send good text", 125, "no sandbox named good is running")

	d.expect("discard bad", 0, "discarded bad")
	d.expect("wait bad", 125, "no sandbox named bad")
	d.expect("discard --merged good", 2)
	d.expect("discard --merged --yes", 0, "discarded good", "discarded halted")
	d.expect("discard --merged", 0, "nothing to discard")
}

func TestWaitTimesOutAndANameMeansThisProjects(t *testing.T) {
	d := newDesk(t)
	end := d.start("a", "first")
	d.expect("wait a --timeout 0.01", 124, "a is still running")
	d.expect("wait a --timeout soon", 2, "not a duration")
	d.expect("discard a", 125, "it is running")
	end(1, ending.Cause{})

	t.Chdir(t.TempDir())
	d.expect("wait a", 1)
	d.start("a", "second")(2, ending.Cause{})
	d.expect("wait a --timeout 1h", 2)
	t.Chdir(t.TempDir())
	d.expect("logs a", 125, "several projects")
}

func TestAWrongWordGetsTheRightHint(t *testing.T) {
	d := newDesk(t)
	for line, hint := range map[string]string{
		"mrege a":              "did you mean: lazaret-launch merge",
		"lgos a -f":            "did you mean: lazaret-launch logs",
		"rm a":                 "did you mean: lazaret-launch discard",
		"shell ls":             "lazaret-launch shell -- ls",
		"run shell -v /a:/b":   "--mount /a:/b",
		"shell --volume=a:b":   "--mount a:b",
		"shell --task= -- -v":  "the task is empty",
		"claude --task fix it": "put the whole task in quotes",
		"claude fix":           "lazaret-launch claude --task 'TEXT'",
		"claude --continue":    "flags go after --",
		"claude -p hello":      "flags go after --",
		"task fix it":          "did you mean: lazaret-launch PROFILE --task TEXT",
		"send a":               "usage: lazaret-launch send NAME TEXT",
		"log a":                "lazaret-launch logs NAME",
	} {
		d.expect(line, 2, hint)
	}
	d.expect("version", 125, "did you mean: lazaret-launch --version")
	d.expect("claud", 125, "did you mean claude")
}

func TestALaterVerbGivesWayToAProfile(t *testing.T) {
	d := newDesk(t)
	d.must(os.WriteFile("named.toml", []byte("profiles.sync.image = 'host'\nprofiles.ps.image = 'host'"), 0o600))
	for line, wantVerb := range map[string]bool{
		"sync": true, "--config named.toml sync": false, "sync --config named.toml -d -- true": false,
		"--config named.toml sync a": true, "--config named.toml ps": true,
	} {
		root := new(app).rootCommand()
		d.must(readAsLaunch(root, strings.Fields(line)))
		if found, _, _ := root.Find(strings.Fields(line)); (found != root) != wantVerb {
			t.Errorf("%s runs %s", line, found.Name())
		}
	}
}

func TestAHeadMustBeInTheChain(t *testing.T) {
	d := newDesk(t)
	d.must(event.Append(d.dirs.AuditLog(), event.Event{Kind: event.Command, Subject: "first"}))
	short, err := os.ReadFile(d.dirs.AuditLog())
	d.must(err)
	d.must(event.Append(d.dirs.AuditLog(), event.Event{Kind: event.Command, Subject: "second"}))
	d.expect("log", 0, "first", "second")
	words := strings.Fields(d.expect("log --verify", 0))
	head := words[len(words)-1]
	d.expect("log --verify "+head, 0)
	d.expect("log --verify "+head[:8], 2, "not a head")
	d.must(os.WriteFile(d.dirs.AuditLog(), short, 0o600))
	d.expect("log --verify --json", 0, `"records":1`)
	d.expect("log --verify --head "+head, 125, "cut")
}

func TestAPipedConfigHoldsForEveryReading(t *testing.T) {
	d := newDesk(t)
	pipe, feed, err := os.Pipe()
	d.must(err)
	defer pipe.Close()
	_, err = feed.WriteString("project.test = 'true'\nstorage.data_root = '/piped'")
	d.must(errors.Join(err, feed.Close()))
	become = func(_ dirs.Dirs, _ string, args ...string) error {
		_, err := fmt.Print(args[0])
		return err
	}
	d.expect(fmt.Sprintf("--config /dev/fd/%d test one two", pipe.Fd()), 0, `"/piped"`)
}

func TestAProfileThatOnlyTheProjectHasIsNotCalledUnknown(t *testing.T) {
	d := newDesk(t)
	d.must(os.WriteFile("lazaret.toml", []byte("profiles.work.extends = 'claude'"), 0o600))
	d.expect("login work", 125, "no profile named")
	d.expect("trust", 125, "was not trusted", "trust --yes")
	d.expect("trust --yes", 0)
	d.expect("login work", 125, "is only in", "add [profiles.work]")
}
