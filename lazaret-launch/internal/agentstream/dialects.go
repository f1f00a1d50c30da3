package agentstream

import (
	"cmp"
	"encoding/json"
	"strings"

	"lazaret/internal/agentreport"
)

// tooManyRequests is HTTP's status. Package net/http would make each sandbox's console a third larger.
const tooManyRequests = 429

// problem is an error as most of the agents write it.
type problem struct{ Message string }

// block is a part of a message of Claude Code's.
type block struct {
	Type, Text, Name string
	Input, Content   json.RawMessage
}

// claude reads `claude --print --output-format=stream-json --verbose`.
func claude(r *Reader, kind string, line []byte) {
	e, _ := decode[struct {
		Message struct{ Content []block }
		Result  string
		IsError bool    `json:"is_error"`
		Status  int     `json:"api_error_status"`
		Cost    float64 `json:"total_cost_usd"`
		Usage   struct {
			Input   float64 `json:"input_tokens"`
			Output  float64 `json:"output_tokens"`
			Written float64 `json:"cache_creation_input_tokens"`
			Read    float64 `json:"cache_read_input_tokens"`
		}
		Limit struct {
			Status   string
			ResetsAt float64
		} `json:"rate_limit_info"`
	}](line)
	for _, b := range e.Message.Content {
		switch {
		case b.Type == "text" && kind == "assistant":
			r.say(b.Text)
		case b.Type == "tool_use":
			r.call(b.Name, b.Input)
		case b.Type == "tool_result":
			r.result(b.text())
		}
	}
	switch {
	case kind == "rate_limit_event" && e.Limit.Status == "rejected":
		r.report.Reset = fromUnix(e.Limit.ResetsAt)
	case kind == "result":
		r.report.Usage = agentreport.Usage{}
		r.spend(e.Usage.Input+e.Usage.Output+e.Usage.Written+e.Usage.Read, e.Cost)
		r.report.LastWord = cmp.Or(clip(strings.TrimSpace(e.Result), agentreport.MaxLastWord), r.report.LastWord)
		r.report.Limited = e.IsError && (e.Status == tooManyRequests || isLimit(e.Result))
		if r.report.Limited && r.report.Reset.IsZero() {
			r.noteReset(e.Result)
		}
	}
}

// text returns a tool's output, which is a string or a list of blocks.
func (b block) text() string {
	text, _ := decode[string](b.Content)
	parts, _ := decode[[]struct{ Text string }](b.Content)
	all := []string{text}
	for _, part := range parts {
		all = append(all, part.Text)
	}
	return strings.Join(all, "\n")
}

// codex reads `codex exec --json`.
func codex(r *Reader, kind string, line []byte) {
	e, _ := decode[struct {
		problem
		Error problem
		Item  struct {
			problem
			Type, Text, Command, Tool, Query string
			Arguments                        json.RawMessage
			Output                           string `json:"aggregated_output"`
			Changes                          []struct{ Kind, Path string }
		}
		Usage struct {
			Input  float64 `json:"input_tokens"`
			Output float64 `json:"output_tokens"`
		}
	}](line)
	switch item := e.Item; kind + " " + item.Type {
	case "item.completed agent_message":
		r.say(item.Text)
	case "item.started command_execution":
		r.step("> ", item.Command)
	case "item.completed command_execution":
		r.result(item.Output)
	case "item.started mcp_tool_call":
		r.call(item.Tool, item.Arguments)
	case "item.completed web_search":
		r.step("> ", "search "+item.Query)
	case "item.completed file_change":
		for _, change := range item.Changes {
			r.step("> ", change.Kind+" "+change.Path)
		}
	case "item.completed error":
		r.step("warning: ", item.Message)
	case "error ":
		r.step("warning: ", e.Message)
	case "turn.failed ":
		r.fail(e.Error.Message)
	case "turn.completed ":
		r.report.Usage, r.report.SoFar = agentreport.Usage{}, true
		r.spend(e.Usage.Input+e.Usage.Output, 0)
	}
}

// gemini reads `gemini --output-format=stream-json`.
func gemini(r *Reader, kind string, line []byte) {
	e, _ := decode[struct {
		problem
		Role, Content, Output string
		Tool                  string `json:"tool_name"`
		Parameters            json.RawMessage
		Error                 problem
		Stats                 struct {
			Tokens float64 `json:"total_tokens"`
		}
	}](line)
	switch {
	case kind == "message" && e.Role == "assistant":
		r.sayPart(e.Content)
	case kind == "tool_use":
		r.call(e.Tool, e.Parameters)
	case kind == "tool_result":
		r.result(cmp.Or(e.Output, e.Error.Message))
	case kind == "error":
		r.step("warning: ", e.Message)
	case kind == "result":
		r.spend(e.Stats.Tokens, 0)
		if e.Error.Message != "" {
			r.fail(e.Error.Message)
		}
	}
}

// copilot reads `copilot --output-format=json`.
func copilot(r *Reader, kind string, line []byte) {
	e, _ := decode[struct {
		Data struct {
			problem
			Content, ToolName, ErrorType string
			Arguments                    json.RawMessage
			Result                       struct{ Content string }
			Error                        problem
		}
		Usage struct{ PremiumRequests float64 }
	}](line)
	switch kind {
	case "assistant.message":
		r.say(e.Data.Content)
	case "tool.execution_start":
		r.call(e.Data.ToolName, e.Data.Arguments)
	case "tool.execution_complete":
		r.result(cmp.Or(e.Data.Result.Content, e.Data.Error.Message))
	case "session.error":
		r.fail(e.Data.ErrorType + ": " + e.Data.Message)
	case "result":
		r.report.Requests, r.report.ByRequest = amount(e.Usage.PremiumRequests), true
	}
}

// opencode reads `opencode run --format=json`.
func opencode(r *Reader, kind string, line []byte) {
	e, _ := decode[struct {
		Error struct {
			Name string
			Data problem
		}
		Part struct {
			Text, Tool string
			Cost       float64
			State      struct {
				Input         json.RawMessage
				Output, Error string
			}
			Tokens struct {
				Input, Output, Reasoning float64
				Cache                    struct{ Read, Write float64 }
			}
		}
	}](line)
	switch part, tokens := e.Part, e.Part.Tokens; kind {
	case "text":
		r.say(part.Text)
	case "tool_use":
		r.call(part.Tool, part.State.Input)
		r.result(cmp.Or(part.State.Output, part.State.Error))
	case "step_finish":
		r.spend(tokens.Input+tokens.Output+tokens.Reasoning+tokens.Cache.Read+tokens.Cache.Write, part.Cost)
	case "error":
		r.fail(cmp.Or(e.Error.Data.Message, e.Error.Name))
	}
}
