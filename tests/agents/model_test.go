package agents

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"lazaret/tests/lab"
)

// What the scripted model does, in order: run shellStep, ask for hostStep, then say closingWords.
const (
	// It also prints all that the agent's processes could know of the key, which the test then looks for.
	shellStep    = "echo written by the agent >note.txt && git add note.txt && git commit -qm 'Add a note' && echo committed-$((6*7)); env; cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep -E 'KEY|TOKEN' | sort -u"
	hostStep     = "host-only --greet"
	closingWords = "The script is finished."
)

// model plays every vendor's API. It answers by how many tool results a request holds, so it keeps no state
// but its record.
type model struct {
	key string // the only one that it accepts

	mu          sync.Mutex
	requests    []string // method, host and path
	credentials []string // as sent with each request for a reply
	bodies      []string // of the same requests
}

func newModel(t *testing.T, key string, names ...string) *model {
	m := &model{key: key}
	for _, name := range names {
		lab.DNS.Set(t, name, lab.Internet)
	}
	lab.World.HTTPS(t, lab.At(lab.Internet, 443), m)
	t.Cleanup(func() {
		if m.mu.Lock(); t.Failed() {
			t.Logf("the model saw:\n%s", strings.Join(m.requests, "\n"))
		}
		m.mu.Unlock()
	})
	return m
}

// heard returns what the agent sent when it asked for replies.
func (m *model) heard() (credentials []string, bodies string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.credentials), strings.Join(m.bodies, "\n")
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, _ := io.ReadAll(r.Body)
	body, path := string(data), r.URL.Path
	credential := r.Header.Get("X-Api-Key") + r.Header.Get("X-Goog-Api-Key") + r.Header.Get("Authorization")
	var reply func(stream, string)
	switch {
	case r.Method != http.MethodPost:
	case path == "/v1/messages":
		reply = anthropic
	case path == "/v1/responses":
		reply = openAI
	case strings.HasSuffix(path, ":streamGenerateContent"):
		reply = gemini
	case path == "/chat/completions":
		reply = chat
	}
	m.mu.Lock()
	m.requests = append(m.requests, r.Method+" "+r.Host+path)
	if reply != nil {
		m.credentials, m.bodies = append(m.credentials, credential), append(m.bodies, body)
	}
	m.mu.Unlock()

	switch answer, fixed := fixedAnswers[path[strings.LastIndex(path, ":")+1:]]; {
	case reply == nil && !fixed:
		http.NotFound(w, r)
	case !strings.HasSuffix(credential, m.key):
		http.Error(w, `{"error": {"message": "wrong key"}}`, http.StatusUnauthorized)
	case !fixed && isLimited(body):
		refuseAtLimit(w, path)
	case fixed:
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, answer)
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		reply(stream{w}, body)
	}
}

// fixedAnswers are what agents need before they ask for a reply.
var fixedAnswers = map[string]string{
	"/copilot_internal/user": `{"login": "lab", "copilot_plan": "individual", "chat_enabled": true, "cli_enabled": true, "is_mcp_enabled": true,
		"endpoints": {"api": "https://api.individual.githubcopilot.com"}}`,
	"/copilot/mcp_registry": `{"mcp_registries": []}`,
	"/models/session":       `{"available_models": ["gpt-4.1"], "selected_model": "gpt-4.1", "session_token": "session", "expires_at": 4102444800}`,
	"/models": `{"data": [{"id": "gpt-4.1", "name": "Mock", "model_picker_enabled": true, "is_chat_default": true, "policy": {"state": "enabled"},
		"supported_endpoints": ["/chat/completions"],
		"capabilities": {"type": "chat", "family": "mock", "supports": {"streaming": true, "tool_calls": true},
			"limits": {"max_context_window_tokens": 200000, "max_prompt_tokens": 190000, "max_output_tokens": 10000}}}]}`,
	"generateContent": `{"candidates": [{"content": {"role": "model", "parts": [{"text": "{}"}]}, "finishReason": "STOP"}]}`,
}

type (
	object = map[string]any
	stream struct{ http.ResponseWriter }
)

func (s stream) send(event object) {
	if kind, named := event["type"]; named {
		_, _ = fmt.Fprintf(s, "event: %s\n", kind)
	}
	_, _ = fmt.Fprintf(s, "data: %s\n\n", encode(event))
	_ = http.NewResponseController(s.ResponseWriter).Flush()
}

func encode(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

// step is one move of the script: a call of a tool, or else words.
type step struct {
	id, tool, words string
	arguments       object
}

var hostArguments = object{"command": hostStep, "justification": "The script needs the host"}

// next picks the move for a request in which resultMark stands once for each tool result. It calls only tools that
// the agent offered, under the agent's own names, so a side request with no tools (for a title, say) gets other words.
func next(body, resultMark string) step {
	results := strings.Count(body, resultMark)
	s := step{id: fmt.Sprintf("call_%d", results), words: "Untitled"}
	offered := func(names ...string) string {
		for _, name := range names {
			if strings.Contains(body, `"name":"`+name+`"`) {
				return name
			}
		}
		return ""
	}
	if command, words, isTask := taskMove(body, results); isTask {
		if s.words = words; command != "" {
			s.tool, s.arguments = offered("Bash", "bash", "run_shell_command"), object{"command": command, "description": "Work"}
		}
		if s.tool == "Bash" { // or Claude Code goes on without it after two minutes
			s.arguments["timeout"] = 600_000
		}
		return s
	}
	switch results {
	case 0:
		s.tool, s.arguments = offered("Bash", "bash", "run_shell_command"), object{"command": shellStep, "description": "Add a note"}
	case 1:
		s.tool = offered("mcp__lazaret__host_command", "mcp_lazaret_host_command", "lazaret_host_command", "lazaret-host_command")
		s.arguments = hostArguments
	default:
		s.words = closingWords
	}
	return s
}

func anthropic(out stream, body string) {
	s := next(body, `"type":"tool_result"`)
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": s.words}, "end_turn"
	if s.tool != "" {
		block = object{"type": "tool_use", "id": s.id, "name": s.tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": encode(s.arguments)}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	out.send(object{"type": "message_start", "message": object{
		"id": "msg_" + s.id, "type": "message", "role": "assistant", "model": "mock", "content": []any{}, "usage": usage,
	}})
	out.send(object{"type": "content_block_start", "index": 0, "content_block": block})
	out.send(object{"type": "content_block_delta", "index": 0, "delta": delta})
	out.send(object{"type": "content_block_stop", "index": 0})
	out.send(object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage})
	out.send(object{"type": "message_stop"})
}

// openAI calls tools as Codex's models do: from JavaScript, given to the one tool "exec".
func openAI(out stream, body string) {
	s := next(body, `"type":"custom_tool_call_output"`)
	item := object{"type": "message", "role": "assistant", "id": "msg_" + s.id, "content": []object{{"type": "output_text", "text": s.words}}}
	call := map[string]string{
		"call_0": "exec_command(" + encode(object{"cmd": shellStep, "yield_time_ms": 30000}) + ")",
		"call_1": "mcp__lazaret__host_command(" + encode(hostArguments) + ")",
	}[s.id]
	if _, _, isTask := taskMove(body, 0); isTask {
		if call = ""; s.arguments != nil {
			call = "exec_command(" + encode(object{"cmd": s.arguments["command"], "yield_time_ms": 30000}) + ")"
			// Codex hands back a command that is still running.
			call += `.then(async r => {
				while (r.session_id) r = await tools.write_stdin({session_id: r.session_id, chars: "", yield_time_ms: 30000})
				return r
			})`
		}
	}
	if call != "" && strings.Contains(body, "mcp__lazaret") {
		script := `// @exec: {"yield_time_ms": 600000}` + "\ntext(await tools." + call + ")"
		item = object{"type": "custom_tool_call", "call_id": s.id, "name": "exec", "input": script}
	}
	out.send(object{"type": "response.created", "response": object{"id": "resp_" + s.id}})
	out.send(object{"type": "response.output_item.done", "item": item})
	out.send(object{"type": "response.completed", "response": object{
		"id": "resp_" + s.id, "usage": object{"input_tokens": 10, "output_tokens": 2, "total_tokens": 12},
	}})
}

func gemini(out stream, body string) {
	s := next(body, `"functionResponse":`)
	part := object{"text": s.words}
	if s.tool != "" {
		part = object{"functionCall": object{"name": s.tool, "args": s.arguments}}
	}
	out.send(object{
		"candidates":    []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": 10, "candidatesTokenCount": 2, "totalTokenCount": 12},
	})
}

func chat(out stream, body string) {
	s := next(body, `"role":"tool"`)
	delta, finish := object{"role": "assistant", "content": s.words}, "stop"
	if s.tool != "" {
		call := object{"index": 0, "id": s.id, "type": "function", "function": object{"name": s.tool, "arguments": encode(s.arguments)}}
		delta, finish = object{"role": "assistant", "tool_calls": []object{call}}, "tool_calls"
	}
	out.send(object{"id": "chat_" + s.id, "object": "chat.completion.chunk", "created": 1, "model": "mock",
		"usage":   object{"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12},
		"choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}})
	_, _ = io.WriteString(out, "data: [DONE]\n\n")
}
