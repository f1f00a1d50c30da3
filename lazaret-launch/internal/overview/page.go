package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"lazaret/internal/escape"
	"lazaret/internal/state/outcome"
	"lazaret/internal/state/outcome/verdicts"
	"lazaret/lazaret-launch/internal/judge"
	"lazaret/lazaret-launch/internal/proto/launchreview"
)

// The most lines that a page gives to each part. --json has all.
const (
	maxTextLines   = 12
	maxWordLines   = 40
	maxOutputLines = 30
	maxListLines   = 15
)

// Page is what show prints.
type Page struct {
	Row
	Turns    []Turn            `json:"turns"`
	LastWord string            `json:"last_word"`
	Verdict  *verdicts.Verdict `json:"verdict"`
	launchreview.Summary
	Refused  []Refusal `json:"refused"`
	Seconds  float64   `json:"seconds"` // that it has run
	Requests *float64  `json:"premium_requests"`
	Hint     string    `json:"hint"`
	Closing  []string  `json:"closing_lines"`
}

// Turn is one text that the agent was given, or is still to get.
type Turn struct {
	By         outcome.Asker `json:"by"`
	Text       string        `json:"text"`
	Profile    string        `json:"profile"`
	Started    *time.Time    `json:"started"`
	ExitStatus *int          `json:"exit_status"`
}

// NewPage takes a row that is complete, and the end of the log, for a program that does not say what its last word is.
func NewPage(row Row, record outcome.Record, work launchreview.Summary, logEnd string) Page {
	p := Page{
		Row: row, Turns: []Turn{}, Verdict: row.verdict, Summary: work, Refused: append([]Refusal{}, row.refused...),
		Hint: record.Hint, Closing: append([]string{}, record.Notes...),
	}
	worked := func(from, to time.Time) float64 { return cmp.Or(to, time.Now()).Sub(from).Seconds() }
	if row.job == nil {
		p.Seconds, p.LastWord = worked(record.Started, record.Ended), logEnd
		return p
	}
	for _, t := range slices.Concat(row.job.Turns, row.job.Pending) {
		turn := Turn{By: t.By, Text: string(t.Text), Profile: t.Profile, Started: UnlessZero(t.Started)}
		if !t.Ended.IsZero() {
			turn.ExitStatus = &t.Status
		}
		if turn.Started != nil {
			p.Seconds += worked(t.Started, cmp.Or(t.Ended, record.Ended))
			p.LastWord = cmp.Or(t.Report.LastWord, logEnd)
		}
		p.Turns = append(p.Turns, turn)
	}
	if usage := row.job.Usage(); usage.ByRequest {
		p.Requests = &usage.Requests
	}
	return p
}

// sheet is a label, then its lines. Every line is indented, so a sandbox's text cannot pass for a label.
type sheet struct {
	strings.Builder
	width int
}

const labelWidth = 11

// add shows at most most lines of some texts.
func (s *sheet) add(label string, most int, texts ...string) {
	var lines []string
	for line := range strings.Lines(strings.Trim(strings.Join(texts, "\n"), "\r\n")) {
		line = strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")
		lines = append(lines, wrap(escape.Text(line), s.width-labelWidth)...)
	}
	if more := len(lines) - most; more > 1 {
		lines = append(lines[:most], fmt.Sprintf("... and %d more lines", more))
	}
	for _, line := range lines {
		s.WriteString(strings.TrimRight(fmt.Sprintf("%-*s%s", labelWidth, label, line), " ") + "\n")
		label = ""
	}
}

// Text lays the page out for a terminal of this width.
func (p Page) Text(width int) string {
	s := &sheet{width: width}
	s.add("name", maxTextLines, fmt.Sprintf("%s (%s, in %s)", p.Name, p.Profile, p.Workspace))
	s.add("status", maxTextLines, strings.TrimSuffix(p.Status()+": "+p.Notes(), ": "), p.Hint)
	for i, turn := range p.Turns {
		p.addTurn(s, turn, i == 0)
	}
	s.add("last word", maxWordLines, p.LastWord)
	if p.Verdict != nil {
		s.add("tests", maxTextLines, p.describeTests())
		s.add("", 4*maxOutputLines, judge.Tail(*p.Verdict, maxOutputLines)...)
	}
	s.add("commits", maxListLines, p.Log...)
	s.add("files", maxListLines, p.Stat...)
	s.add("risky", maxListLines, p.Risks...)
	s.add("no merge", maxListLines, p.Obstacle)
	var refused []string
	for _, r := range p.Refused {
		refused = append(refused, strings.TrimSuffix(r.Kind+" "+r.Subject+": "+r.Reason, ": "))
	}
	s.add("refused", maxListLines, refused...)
	if p.Cause != nil {
		s.add("closing", maxWordLines, p.Closing...)
	}
	s.add("used", maxTextLines, p.describeUse())
	return s.String()
}

func (p Page) addTurn(s *sheet, turn Turn, isFirst bool) {
	label, text := "follow-up", turn.Text
	switch {
	case turn.By == outcome.ByTests:
		label, text = "retry", "it was told that the tests fail"
	case turn.By == outcome.ByLimit:
		label, text = "resumed", "after a usage limit"
	case turn.Started == nil && p.IsActive():
		label = "queued"
	case turn.Started == nil:
		label = "never run"
	case isFirst:
		label = "task"
	}
	s.add(label, maxTextLines, text)
}

func (p Page) describeTests() string {
	v := *p.Verdict
	text := fmt.Sprintf("%s\n$ %s    # took %s", judge.Describe(v), v.Command, span(v.Took))
	if *p.Tests == testsStale {
		return "stale; to run them again: lazaret-launch test " + p.Name + "\nearlier, they " + text
	}
	return text
}

func (p Page) describeUse() string {
	text := span(time.Duration(p.Seconds * float64(time.Second)))
	if p.Tokens != nil {
		text += fmt.Sprintf(", %d tokens", *p.Tokens)
	}
	if p.CostUSD != nil {
		text += fmt.Sprintf(", $%.2f", max(*p.CostUSD, 0.01))
	}
	if p.Requests != nil {
		text += fmt.Sprintf(", %g premium requests", *p.Requests)
	}
	return text
}
