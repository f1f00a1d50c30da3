package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"lazaret/internal/escape"
	"lazaret/internal/plan"
	"lazaret/internal/state/manifest"
)

type column struct {
	title string
	cell  func(Row) string
	// optional columns are left out while they are empty.
	optional bool
}

var (
	nameColumn    = column{title: "NAME", cell: func(r Row) string { return r.Name }}
	profileColumn = column{title: "PROFILE", cell: func(r Row) string { return r.Profile }}
	ageColumn     = column{title: "AGE", cell: Row.age}

	liveColumns = []column{
		nameColumn, profileColumn, {title: "STATE", cell: Row.state}, {title: "ACTIVITY", cell: Row.activity},
		ageColumn,
		{title: "MEMORY", cell: Row.memory, optional: true},
		{title: "PROJECT", cell: func(r Row) string { return r.Workspace }},
		{title: "BRANCH", cell: Row.branch}, {title: "PORTS", cell: Row.ports},
	}
	allColumns = []column{
		nameColumn,
		{title: "PROFILE", cell: func(r Row) string { return shorten(r.Profile, maxProfile) }},
		{title: "STATUS", cell: Row.Status}, ageColumn, {title: "COMMITS", cell: Row.commits},
	}
)

// maxProfile is the room that a profile's name has in 80 columns, beside the longest name and status.
const maxProfile = 12

// Live is the table of ps.
func Live(rows []Row) string { return strings.Join(layOut(liveColumns, rows), "") }

// All is the table of ps -a, by project. Notes that do not fit in width get lines of their own.
func All(rows []Row, width int) string {
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(a.Workspace, b.Workspace) })
	lines := layOut(append(slices.Clone(allColumns), column{title: "NOTES", cell: func(Row) string { return "-" }}),
		rows)
	var out strings.Builder
	if len(lines[0]) > width+1 {
		lines[0] = strings.TrimSuffix(lines[0], "  NOTES\n") + "\n"
	}
	out.WriteString(lines[0])
	for i, row := range rows {
		if i == 0 || row.Workspace != rows[i-1].Workspace {
			out.WriteString("in " + shorten(escape.Text(row.Workspace), width-len("in :")) + ":\n")
		}
		line, notes := strings.TrimSuffix(lines[i+1], "-\n"), escape.Text(row.Notes())
		if utf8.RuneCountInString(line+notes) <= width {
			out.WriteString(strings.TrimRight(line+notes, " ") + "\n")
			continue
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
		for _, part := range wrap(notes, width-2) {
			out.WriteString("  " + part + "\n")
		}
	}
	return out.String()
}

// layOut returns the heading and a line for each row.
func layOut(columns []column, rows []Row) []string {
	columns = slices.DeleteFunc(slices.Clone(columns), func(c column) bool {
		return c.optional && !slices.ContainsFunc(rows, func(r Row) bool { return c.cell(r) != "" })
	})
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	line := func(cell func(column) string) {
		cells := make([]string, len(columns))
		for i, c := range columns {
			cells[i] = cmp.Or(escape.Text(cell(c)), "-")
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) // a strings.Builder takes everything
	}
	line(func(c column) string { return c.title })
	for _, r := range rows {
		line(func(c column) string { return c.cell(r) })
	}
	_ = table.Flush()
	return slices.Collect(strings.Lines(out.String()))
}

// shorten keeps the end of text.
func shorten(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return "..." + string(runes[len(runes)-width+3:])
	}
	return text
}

// wrap breaks one line at spaces where it can.
func wrap(text string, width int) (lines []string) {
	runes := []rune(text)
	for len(runes) > width {
		at := width
		for at > width/2 && runes[at] != ' ' {
			at--
		}
		if runes[at] == ' ' {
			lines, runes = append(lines, string(runes[:at])), runes[at+1:]
		} else {
			lines, runes = append(lines, string(runes[:width])), runes[width:]
		}
	}
	return append(lines, string(runes))
}

func (r Row) state() string {
	if r.State == manifest.Running && len(r.Degraded) > 0 {
		return "degraded (" + strings.Join(r.Degraded, ", ") + ")"
	}
	return r.State
}

func (r Row) activity() string {
	switch status := r.Status(); {
	case r.Until != nil:
		return "usage limit " + status
	case status != r.State:
		return status
	}
	return ""
}

func (r Row) memory() string {
	if r.Memory == nil {
		return ""
	}
	return plan.RoundSize(*r.Memory)
}

func (r Row) commits() string {
	if r.Commits == nil {
		return ""
	}
	return strconv.Itoa(*r.Commits)
}

func (r Row) branch() string {
	if r.Mode == "branch" && r.Branch != "" {
		return r.Branch + " (private)"
	}
	return r.Branch
}

func (r Row) ports() string {
	var ports []string
	for _, port := range r.Ports {
		ports = append(ports, port.String())
	}
	return strings.Join(ports, ",")
}

func (r Row) age() string {
	if r.Started.IsZero() {
		return ""
	}
	return span(time.Since(r.Started))
}

func span(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", int(d.Seconds()))
	case d < time.Hour:
		return fmt.Sprintf("%dm", int(d.Minutes()))
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh%02dm", int(d.Hours()), int(d.Minutes())%60)
	}
	return fmt.Sprintf("%dd", int(d.Hours()/24))
}
