package describe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"lazaret/internal/plan"
)

// Toolchain lays t out for a person. The lines are not escaped yet.
func Toolchain(t *plan.Toolchain) []string {
	if t == nil {
		return nil
	}
	line := t.Image
	if t.Dockerfile != "" {
		line = "built from " + t.Dockerfile + ", on " + cmp.Or(strings.Join(t.Images, ", "), "scratch")
	}
	if t.Devcontainer != "" {
		line += ", as " + t.Devcontainer + " says"
	}
	lines := []string{line}
	add := func(label string, items []string) {
		if len(items) > 0 {
			lines = append(lines, label+strings.Join(items, ", "))
		}
	}
	add("unless the profile's image has: ", t.Provides)
	add("features: ", each(t.Features, func(f plan.Feature) string { return f.ID }))
	add("variables: ", each(redacted(t.Env), variable))
	add("published on the host's loopback, if free: ", each(t.Ports, hostPort))
	add("also at: ", each(t.Links, func(l plan.Link) string { return l.At }))
	add("at each start: ", slices.Collect(strings.Lines(strings.ReplaceAll(t.Start, "\n", " "))))
	add("not obeyed: ", t.Ignored)
	return lines
}

func setup(s *plan.Setup) []string {
	if s == nil {
		return nil
	}
	lines := strings.Split(strings.TrimSpace(s.Command), "\n")
	return append(lines, noted(s.Inputs, "it runs again when these change")...)
}

func services(p plan.Plan) []string {
	var lines []string
	for _, s := range p.Services {
		lines = append(lines, Service(s)...)
		lines = append(lines, each(s.Env, func(v plan.Variable) string { return "  " + variable(v) })...)
		if len(s.Ports) > 0 {
			ports := each(s.Ports, hostPort)
			lines = append(lines, "  ports in the sandbox, not on the host: "+strings.Join(slices.Compact(ports), ", "))
		}
	}
	if p.Compose != nil {
		lines = append(lines, "those of "+strings.Join(p.Compose.Files, ", "))
		lines = append(lines, p.Compose.Notes...)
	}
	return lines
}

// Service lays out all that the service runs and is given, but its variables. The lines are not escaped yet.
func Service(s plan.Service) []string {
	from := s.Image
	if s.Build != nil {
		from = Toolchain(s.Build)[0] + ":"
	}
	line := s.Name + ": " + from + " " + quoteWords(slices.Concat(s.Entrypoint, s.Command))
	lines := []string{strings.TrimRight(line, ": ")}
	for _, hook := range s.PostStart {
		lines = append(lines, "  after its start: "+quoteWords(hook.Command))
	}
	for _, hook := range s.PreStop {
		lines = append(lines, "  before its end: "+quoteWords(hook.Command))
	}
	if len(s.Ready) > 0 {
		lines = append(lines, "  ready when: "+quoteWords(s.Ready))
	}
	for _, m := range s.Mounts {
		if m.Source != "" {
			lines = append(lines, "  a copy of "+m.Source+" at "+m.Target)
		}
	}
	return lines
}

func hostPort(p plan.Port) string { return fmt.Sprint(p.Host) }
