// Package agentstream turns the JSON events that an agent prints during a task into readable text, and sums them up.
//
// Its input is hostile, and so is its output: the text still has to pass the terminal's filter. It touches nothing.
// A stream is recognised by its first event, so the output of any other program passes unchanged.
package agentstream

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"lazaret/internal/agentreport"
)

const (
	// maxEvent bounds one line. A longer one, which can hold a whole file, is left out.
	maxEvent = 1 << 20
	// maxText bounds the text of one event, and the line that is held back while the stream may still turn out to be
	// an agent's.
	maxText = 128 << 10
	// A step shows at most maxStepLines lines of a tool's input or output, of maxStepLine bytes each.
	maxStepLines = 5
	maxStepLine  = 300
)

// A dialect reads one agent's event of this type.
type dialect func(r *Reader, kind string, line []byte)

// Reader reads one run's output. It is not safe for concurrent use.
type Reader struct {
	// Now gives the time, in the zone in which the agent names times.
	Now func() time.Time

	dialect dialect // nil until the first event
	line    []byte  // an event that is not complete yet
	state   lineState
	out     []byte
	midWord bool // the last text was part of a message, and has no line end
	report  agentreport.Report
}

type lineState int

const (
	atStart lineState = iota
	inEvent
	inText
	inExcess
)

// Read takes the next bytes, and returns the text that they come to. That is valid until the next call.
func (r *Reader) Read(untrusted []byte) []byte {
	r.out = r.out[:0]
	for piece := range bytes.SplitAfterSeq(untrusted, []byte{'\n'}) {
		if len(piece) > 0 {
			r.take(piece)
		}
	}
	return r.out
}

// Flush returns the text of a last line that has no end.
func (r *Reader) Flush() []byte {
	r.out = r.out[:0]
	if r.state == inEvent {
		r.endEvent()
	}
	r.state = atStart
	r.endWord()
	return r.out
}

// Report sums up what has been read.
func (r *Reader) Report() agentreport.Report { return r.report }

// take is given at most one line.
func (r *Reader) take(piece []byte) {
	if r.state == atStart {
		if piece[0] == '{' {
			r.state = inEvent
		} else {
			r.state = inText
			r.endWord()
		}
	}
	switch {
	case r.state == inText:
		r.out = append(r.out, piece...)
	case r.state == inExcess:
	case r.dialect == nil && len(r.line)+len(piece) > maxText:
		r.out, r.line, r.state = append(append(r.out, r.line...), piece...), nil, inText
	case len(r.line)+len(piece) > maxEvent:
		r.line, r.state = nil, inExcess
		r.print("(a step that is too long to show)")
	default:
		r.line = append(r.line, piece...)
	}
	if piece[len(piece)-1] == '\n' {
		if r.state == inEvent {
			r.endEvent()
		}
		r.state = atStart
	}
}

func (r *Reader) endEvent() {
	line := r.line
	r.line = nil
	defer func(start int) {
		if len(r.out) > start+maxText {
			r.out, r.midWord = append(r.out[:start+maxText], "...\r\n"...), false
		}
	}(len(r.out))
	event, isJSON := decode[firstEvent](line)
	if isJSON && r.dialect == nil {
		r.dialect = event.dialect()
	}
	if !isJSON || r.dialect == nil || event.Type == "" {
		r.endWord()
		r.out = append(r.out, line...)
		return
	}
	r.dialect(r, event.Type, line)
}

// firstEvent has what tells the agents apart.
type firstEvent struct {
	Type      string `json:"type"`
	Session   string `json:"session_id"`
	SessionID string `json:"sessionID"`
	Thread    string `json:"thread_id"`
	Timestamp present
	Data      present
}

// present says only that a key is there.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

func (e firstEvent) dialect() dialect {
	switch {
	case e.Type == "system" && e.Session != "":
		return claude
	case e.Type == "thread.started" && e.Thread != "":
		return codex
	case e.Type == "init" && e.Session != "" || e.Type == "message" && bool(e.Timestamp):
		return gemini
	case strings.Contains(e.Type, ".") && bool(e.Data && e.Timestamp):
		return copilot
	case e.SessionID != "" && bool(e.Timestamp):
		return opencode
	}
	return nil
}

// decode leaves out a field that has another type than expected, as a later version of an agent may give it.
func decode[T any](line []byte) (event T, isJSON bool) {
	err := json.Unmarshal(line, &event)
	_, isOdd := errors.AsType[*json.UnmarshalTypeError](err)
	return event, err == nil || isOdd
}

func (r *Reader) endWord() {
	if r.midWord {
		r.out, r.midWord = append(r.out, "\r\n"...), false
	}
}

// write drops the controls by which one step could draw over another.
func (r *Reader) write(text string) {
	for _, c := range text {
		switch {
		case c == '\n':
			r.out = append(r.out, "\r\n"...)
		case c >= ' ' && c != 0x7f || c == '\t':
			r.out = append(r.out, string(c)...)
		}
	}
}

func (r *Reader) print(text string) {
	r.endWord()
	r.write(strings.TrimRight(text, "\r\n") + "\n")
}

// say shows a whole message of the agent's.
func (r *Reader) say(text string) {
	if text = strings.TrimSpace(text); text != "" {
		r.print(text)
		r.report.LastWord = clip(text, agentreport.MaxLastWord)
	}
}

// sayPart shows the next part of a message.
func (r *Reader) sayPart(text string) {
	if !r.midWord {
		r.report.LastWord = ""
	}
	r.write(text)
	r.midWord, r.report.LastWord = true, clip(r.report.LastWord+text, agentreport.MaxLastWord)
}

// call shows a tool that the agent uses, by the argument that says most.
func (r *Reader) call(tool string, arguments json.RawMessage) {
	named, _ := decode[map[string]json.RawMessage](arguments)
	subject := ""
	for _, key := range []string{"command", "file_path", "filePath", "path", "pattern", "url", "query", "description"} {
		if subject, _ = decode[string](named[key]); subject != "" {
			break
		}
	}
	r.step("> ", strings.TrimSpace(tool+" "+subject))
}

// result shows the start of a tool's output.
func (r *Reader) result(output string) { r.step("  ", output) }

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

func (r *Reader) step(mark, text string) {
	count := 0
	for line := range strings.Lines(strings.Trim(text, "\r\n")) {
		count++
		if count <= maxStepLines {
			r.print(mark + colour.ReplaceAllString(clip(line, maxStepLine), ""))
			mark = "  "
		}
	}
	if count == maxStepLines+1 {
		r.print("  ... and 1 more line")
	} else if count > maxStepLines {
		r.print(fmt.Sprintf("  ... and %d more lines", count-maxStepLines))
	}
}

// fail shows an error, which may be a usage limit.
func (r *Reader) fail(message string) {
	if said := "error: " + strings.TrimSpace(message); said != r.report.LastWord {
		r.say(said)
	}
	r.report.Limited = isLimit(message)
	if r.report.Limited {
		r.noteReset(message)
	}
}

func (r *Reader) spend(tokens, cost float64) {
	r.report.Tokens = int64(amount(float64(r.report.Tokens) + amount(tokens)))
	r.report.CostUSD = amount(r.report.CostUSD + amount(cost))
}

func amount(untrusted float64) float64 { return min(max(untrusted, 0), agentreport.MaxAmount) }

func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-len("...")], "") + "..."
}
