// Package describe lays a plan out for a person, without its secrets.
package describe

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"text/tabwriter"

	"lazaret/internal/escape"
	"lazaret/internal/plan"
)

// sheet is two columns of text: a label, then its lines.
type sheet struct{ strings.Builder }

func (s *sheet) row(label string, lines ...string) {
	for _, line := range lines {
		fmt.Fprintf(s, "%-12s %s\n", label, escape.Text(line))
		label = ""
	}
}

// Plan lays p out for a person. unset names the configured secrets whose host variable has no value.
func Plan(p plan.Plan, unset []plan.Secret) string {
	p = Redacted(p)
	var s sheet
	s.row("profile", p.Profile)
	s.row("image", image(p))
	s.row("toolchain", Toolchain(p.Toolchain)...)
	s.row("command", cmp.Or(quoteWords(p.Command), "(the image's own, or a shell)"))
	s.row("mounts", mounts(p)...)
	if len(p.Persistent) > 0 {
		s.row("persistent", strings.Join(p.Persistent, " "), storage(p))
	}
	s.row("own dirs", noted(slices.Concat(p.SandboxDirs, p.SandboxFiles), "kept for one project and name")...)
	s.row("hidden", noted(p.Hide, "neither readable nor changeable")...)
	s.row("revealed", noted(p.Reveal, "readable, even if it looks like a secret")...)
	s.row("copied", noted(p.Copy, "the sandbox can read these")...)
	s.row("path", noted(p.Path, "in front of PATH")...)
	s.row("env", each(p.Env, variable)...)
	s.row("secrets", slices.Concat(each(p.Egress.Secrets, func(secret plan.Secret) string {
		return fmt.Sprintf("%s=%s (the host's %s; sent only to %s)",
			secret.Name, secret.Value, secret.From, strings.Join(secret.Domains, ", "))
	}), each(unset, func(secret plan.Secret) string {
		return fmt.Sprintf("%s is left unset (the host has no %s)", secret.Name, secret.From)
	}))...)
	route := func(port plan.Port) string { return fmt.Sprintf("127.0.0.1:%d -> %d", port.Host, port.Inner) }
	s.row("ports", each(p.Ports, route)...)
	s.row("host ports", each(p.Egress.HostPorts, func(port plan.Port) string {
		return fmt.Sprintf("localhost:%d inside reaches the host's 127.0.0.1:%d", port.Inner, port.Host)
	})...)
	s.row("setup", setup(p.Setup)...)
	s.row("test", slices.Collect(strings.Lines(strings.ReplaceAll(p.Test, "\n", " ")))...)
	s.row("tasks", tasks(p.Tasks))
	s.row("services", services(p)...)
	if p.Docker {
		s.row("docker", "an engine of its own, inside")
	}
	s.row("limits", limits(p.Limits)...)
	s.egress(p.Egress, p.Profile)
	s.row("escalation", escalation(p.Escalation)...)
	s.row("notify", noted(p.Escalation.Notify, "run on the host by lazaret-approve")...)
	return s.String()
}

// noted gives words one line that ends in a note, or no line if there are none.
func noted(words []string, note string) []string {
	if len(words) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s (%s)", quoteWords(words), note)}
}

func variable(v plan.Variable) string {
	if v.From != "" {
		return fmt.Sprintf("%s=%s (the host's %s; the sandbox can read it)", v.Name, v.Value, v.From)
	}
	return v.Name + "=" + v.Value
}

func storage(p plan.Plan) string {
	if p.Scope == plan.ScopeSandbox {
		return "kept for one project and name, above what edit has saved in " + p.ProfileDir
	}
	if p.Scope == plan.ScopeProject {
		return "kept in " + p.ProfileDir + ", for this project alone"
	}
	return "kept in " + p.ProfileDir
}

func limits(l plan.Limits) []string {
	var lines []string
	if l.Memory != 0 {
		lines = append(lines, "memory "+plan.FormatSize(l.Memory))
	}
	if l.CPUs != 0 {
		lines = append(lines, fmt.Sprintf("cpus %g", l.CPUs))
	}
	if l.Processes != 0 {
		lines = append(lines, fmt.Sprintf("processes %d", l.Processes))
	}
	if l.DiskReserve != nil {
		lines = append(lines, "disk_reserve "+plan.FormatSize(*l.DiskReserve))
	}
	return lines
}

func image(p plan.Plan) string {
	switch {
	case p.Image == plan.HostImage:
		return "host (this machine's /usr, read-only)"
	case p.Build != nil:
		return fmt.Sprintf("%s (built from %s@%s on %s)", p.Image, p.Build.Package, p.Build.Version, p.Build.Base)
	}
	return p.Image
}

func mounts(p plan.Plan) []string {
	workspace := p.Project + " (read-write)"
	if p.Branch {
		workspace = "a private checkout of " + p.Project
	}
	lines := []string{plan.Workspace + " <- " + workspace}
	for _, guarded := range p.Guarded {
		inside := path.Join(plan.Workspace, strings.TrimPrefix(guarded, p.Project))
		lines = append(lines, fmt.Sprintf("%s (read-only: Lazaret uses it)", inside))
	}
	for _, m := range p.Volumes {
		access := "read-write"
		if m.ReadOnly {
			access = "read-only"
		}
		lines = append(lines, fmt.Sprintf("%s <- %s (%s)", m.Target, m.Source, access))
	}
	generated := func(f plan.File) string { return path.Join(plan.RunDir, f.Name) + " (generated, read-only)" }
	return append(lines, each(p.Files, generated)...)
}

func (s *sheet) egress(e plan.Egress, profile string) {
	s.row("egress", e.Mode+": "+map[string]string{
		"default": "any name or address that the ranges below allow",
		"listed":  "only what is listed",
		"ask":     "what is listed; lazaret-approve asks about other names",
		"none":    "no network",
	}[e.Mode])
	if e.Mode == "none" {
		return
	}
	s.row("  domains", e.Domains...)
	if len(e.Remembered) > 0 {
		s.row("  remembered", append(own(e.Remembered), "(take one back: lazaret-launch forget "+profile+" NAME)")...)
	}
	s.row("  allow", ranges(e.Allow, " (allow_egress)")...)
	s.row("  allow", noted(each(e.AllowPorts, netip.AddrPort.String), "allow_egress, these ports only")...)
	if e.Mode == "default" {
		s.row("  allow", ranges(e.DefaultAllow, " (default_allow)")...)
	} else {
		s.row("  names to", ranges(e.DefaultAllow, " (default_allow)")...)
	}
	s.row("  deny", append(ranges(e.DefaultDeny, ""), "this machine's own addresses, unless allowed one by one")...)
}

func ranges(prefixes []netip.Prefix, note string) []string {
	const perLine = 4
	var lines []string
	for chunk := range slices.Chunk(each(prefixes, netip.Prefix.String), perLine) {
		lines = append(lines, strings.Join(chunk, " ")+note)
	}
	return lines
}

func escalation(e plan.Escalation) []string {
	if !e.Enabled {
		return []string{"off"}
	}
	return slices.Concat([]string{fmt.Sprintf("on: lazaret-approve asks; a command may run for %s", e.Timeout)},
		each(e.Prefix, func(rule string) string { return "automatic: " + rule + " [...]" }),
		each(e.Exact, func(rule string) string { return "automatic: " + rule }))
}

// Summarize gives each plan one line.
func Summarize(plans []plan.Plan) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(w, "PROFILE\tIMAGE\tEGRESS\tVOLUMES\tREMEMBERED")
	for _, p := range plans {
		_, _ = fmt.Fprintf(w, "%s\t%s\t%s\t%d\t%s\n", p.Profile, p.Image, p.Egress.Mode, len(p.Volumes),
			escape.Text(cmp.Or(strings.Join(p.Egress.Remembered, " "), "-")))
	}
	_ = w.Flush() // a strings.Builder takes everything
	return out.String()
}

func quoteWords(words []string) string {
	return strings.Join(each(words, func(word string) string {
		if word == "" || strings.ContainsAny(word, " \t\n\"'\\") {
			return escape.Quote(word)
		}
		return word
	}), " ")
}

func each[T any](items []T, line func(T) string) []string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = line(item)
	}
	return lines
}

func tasks(t plan.Tasks) string {
	return fmt.Sprintf("parallel %d, timeout %s, idle %s, retries %d", t.Parallel, t.Timeout, t.Idle, t.Retries)
}
