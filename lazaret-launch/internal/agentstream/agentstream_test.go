package agentstream

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"lazaret/internal/agentreport"
)

var now = time.Date(2026, 12, 31, 23, 0, 0, 0, time.FixedZone("", 2*60*60))

func read(stream string, step int) (string, agentreport.Report) {
	r := Reader{Now: func() time.Time { return now }}
	var text []byte
	for ; stream != ""; stream = stream[min(step, len(stream)):] {
		text = append(text, r.Read([]byte(stream[:min(step, len(stream))]))...)
	}
	return strings.ReplaceAll(string(append(text, r.Flush()...)), "\r\n", "\n"), r.Report()
}

// Each has the events of one run, cut down to the fields that are read.
var runs = []struct {
	stream, text string
	usage        agentreport.Usage
}{
	{`{"type":"system","subtype":"init","session_id":"1"}
{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Bash","input":{"command":"ls"}}]}}
{"type":"user","message":{"content":[{"type":"tool_result","content":[{"type":"text","text":"a\u001b[2J\rb"}]}]}}
{"type":"assistant","message":{"content":[{"type":"text","text":"Done."}]}}
{"type":"result","result":"Done.","total_cost_usd":0.5,"usage":{"input_tokens":1,"cache_read_input_tokens":2,"output_tokens":4}}`,
		"> Bash ls\n  a[2Jb\nDone.\n", agentreport.Usage{Tokens: 7, CostUSD: 0.5}},
	{`a warning
{"type":"thread.started","thread_id":"1"}
{"type":"item.started","item":{"type":"command_execution","command":"seq 7"}}
{"type":"item.completed","item":{"type":"command_execution","aggregated_output":"1\n2\n3\n4\n5\n6\n7\n"}}
{"type":"item.completed","item":{"type":"agent_message","text":"Done."}}
{"type":"turn.completed","usage":{"input_tokens":5,"output_tokens":2}}`,
		"a warning\n> seq 7\n  1\n  2\n  3\n  4\n  5\n  ... and 2 more lines\nDone.\n", agentreport.Usage{Tokens: 7}},
	{`{"type":"init","session_id":"1"}
{"type":"message","role":"assistant","content":"First"}
{"type":"tool_use","tool_name":"read_file","parameters":{"file_path":"a"}}
{"type":"message","role":"assistant","content":"Do"}
{"type":"message","role":"assistant","content":"ne."}
{"type":"result","stats":{"total_tokens":7}}`,
		"First\n> read_file a\nDone.\n", agentreport.Usage{Tokens: 7}},
	{`{"type":"session.tools_updated","data":{},"timestamp":"1"}
{"type":"tool.execution_start","data":{"toolName":"bash","arguments":{"command":"ls"}}}
{"type":"assistant.message","data":{"content":"Done."}}
{"type":"result","usage":{"premiumRequests":1}}`,
		"> bash ls\nDone.\n", agentreport.Usage{Requests: 1, ByRequest: true}},
	{`{"type":"step_start","timestamp":1,"sessionID":"1"}
{"type":"step_finish","part":{"cost":0.25,"tokens":{"input":1,"cache":{"read":2}}}}
{"type":"text","part":{"text":"Done."}}
{"type":"step_finish","part":{"cost":-9,"tokens":{"output":4,"input":"many"}}}`,
		"Done.\n", agentreport.Usage{Tokens: 7, CostUSD: 0.25}},
}

func TestEachAgentsEventsBecomeText(t *testing.T) {
	for _, run := range runs {
		for _, step := range []int{1, 1 << 20} {
			text, report := read(strings.ReplaceAll(run.stream, "\n", "\r\n"), step)
			want := agentreport.Report{LastWord: "Done.", Usage: run.usage, SoFar: strings.Contains(run.stream, "thread_id")}
			if text != run.text || report != want {
				t.Errorf("got %+v and:\n%s\nwant %+v and:\n%s", report, text, want, run.text)
			}
		}
	}
}

func TestOtherOutputPassesUnchanged(t *testing.T) {
	for _, stream := range []string{"plain\n{\"type\":\"result\"}\n{\n}\nno end", "{" + strings.Repeat("x", 2*maxEvent) + "\n{"} {
		if text, report := read(stream, 4096); text != stream || report != (agentreport.Report{}) {
			t.Errorf("%.40q came to %.40q and %+v", stream, text, report)
		}
	}
}

func TestAHugeEventIsLeftOut(t *testing.T) {
	first, rest, _ := strings.Cut(runs[0].stream, "\n")
	text, report := read(first+"\n{"+strings.Repeat(" ", 2*maxEvent)+"}\n"+rest, 4096)
	if text != "(a step that is too long to show)\n"+runs[0].text || report.Usage != runs[0].usage {
		t.Errorf("got %+v and %.200q", report, text)
	}
}

func TestALimitSaysWhenItLifts(t *testing.T) {
	const notALimit, unknown = -1, 0
	for message, want := range map[string]time.Duration{
		"You've hit your usage limit. Try again at 11:30 PM.":                        31 * time.Minute,
		"You've hit your usage limit. Try again at Jan 2nd, 2027 12:00 AM.":          25*time.Hour + time.Minute,
		"You've hit your limit · resets 1am (Europe/Athens)":                         2*time.Hour + time.Minute,
		"You have exhausted your capacity. Your quota will reset after 2h3m4s.":      2*time.Hour + 3*time.Minute + 4*time.Second,
		"rate_limit: Please wait for your limit to reset in 1 hour 5 minutes. Learn": 65 * time.Minute,
		"exceeded retry limit, last status: 429 Too Many Requests":                   unknown,
		"Quota exceeded. Check your plan and billing details.":                       notALimit,
		"stream disconnected": notALimit,
	} {
		_, report := read(`{"type":"thread.started","thread_id":"1"}`+"\n"+`{"type":"turn.failed","error":{"message":"`+message+`"}}`, 99)
		if report.Limited != (want != notALimit) || report.Reset.IsZero() != (want <= 0) || want > 0 && report.Reset.Sub(now) != want {
			t.Errorf("%s: %+v", message, report)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, run := range runs {
		f.Add(run.stream, uint8(7))
	}
	f.Fuzz(func(t *testing.T, stream string, step uint8) {
		whole, report := read(stream, len(stream))
		if _, err := json.Marshal(report); err != nil || !report.IsBounded() {
			t.Errorf("the report cannot be stored: %+v, %v", report, err)
		}
		if pieces, same := read(stream, int(step)+1); pieces != whole || same != report {
			t.Errorf("in pieces it comes to %q, and whole to %q", pieces, whole)
		}
	})
}
