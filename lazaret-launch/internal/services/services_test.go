package services

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/image"
	"lazaret/lazaret-launch/internal/services/roster/admit"
)

func TestCheck(t *testing.T) {
	on := func(outer, inner uint16) []plan.Port { return []plan.Port{{Host: outer, Inner: inner}} }
	for want, services := range map[string][]plan.Service{
		"": {{Name: "a", Ports: on(1, 1), After: []string{"b", "absent"}}, {Name: "b", Ports: on(2, 1)}},

		"service a and service b both want port 1":   {{Name: "a", Ports: on(1, 2)}, {Name: "b", Ports: on(1, 3)}},
		"host_ports and service a both want port 80": {{Name: "a", Ports: on(80, 80)}},
		"two services are named a":                   {{Name: "a"}, {Name: "a"}},
		"cannot be the name":                         {{Name: "a", Aliases: []string{"b\n10.0.0.1 bank"}}},
		`".." cannot be`:                             {{Name: ".."}},
		"volume at /run/lazaret/escalate":            {{Name: "a", Kept: []string{plan.ClientPath}}},
		"circle":                                     {{Name: "a", After: []string{"b"}}, {Name: "b", After: []string{"a"}}},
		"the limit is":                               make([]plan.Service, plan.MostServices+1),
	} {
		if err := admit.Check(services, on(8080, 80)); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestAServiceOverridesItsImageAsUnderDocker(t *testing.T) {
	from := image.Image{Entrypoint: []string{"entry"}, Cmd: []string{"cmd"}}
	from.Service = image.Service{HealthTest: []string{"CMD", "healthy"}, StopSignal: "2", Dir: "/image"}
	for want, service := range map[string]plan.Service{
		"entry cmd | healthy | interrupt | /image": {},
		"entry own | ready | quit | /own": {
			Command: []string{"own"}, Ready: []string{"ready"}, StopSignal: "quit", Dir: "/own",
		},
		"other |  | terminated | /image":     {Entrypoint: []string{"other"}, Unchecked: true, StopSignal: "nonsense"},
		"own | healthy | interrupt | /image": {Entrypoint: []string{}, Command: []string{"own"}},
	} {
		s := Spec{service, from}
		got := []string{strings.Join(s.argv(), " "), strings.Join(s.check(), " "), s.stopSignal().String(), s.command(nil).Dir}
		if strings.Join(got, " | ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
	if (Spec{}).stopSignal() != unix.SIGTERM {
		t.Error("the default signal is not SIGTERM")
	}
}

func TestWhichDirectoriesAreKept(t *testing.T) {
	s := Spec{Service: plan.Service{Kept: []string{"/data", "/logs"}, Fresh: []string{"/var/lib/db"}}}
	s.From.Service.Volumes = []string{"/data/", "/var/lib/db/files", "/run", "/", "/../run/lazaret/x"}
	kept := slices.DeleteFunc(s.volumes(), func(dir string) bool { return !s.mayKeep(dir) })
	if !slices.Equal(kept, []string{"/data", "/logs"}) {
		t.Errorf("got %q", kept)
	}
}

func TestTheEndOfTheOutputIsPlainAndOfThisRun(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	run := func(printed string) string {
		o, err := openOutput(path)
		reader, writer, _ := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		o.follow([]*os.File{reader})
		_, _ = writer.WriteString(printed)
		_ = writer.Close()
		o.reading.Wait()
		defer func() { _ = o.close() }()
		return o.last()
	}
	if got := run(strings.Repeat("early\n", 100) + "last\n"); strings.Count(got, "\n") >= lastLines || !strings.HasSuffix(got, "last") {
		t.Errorf("got %q", got)
	}
	if got := run("one\n\x1b[31mtwo\x1b]52;c;?\a\n"); got != "one\ntwo" {
		t.Errorf("got %q", got)
	}
}
