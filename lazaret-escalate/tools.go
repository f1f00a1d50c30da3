package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"lazaret/internal/proto/agentbroker"
)

const (
	commandTool = "host_command"
	browserTool = "open_in_browser"
	pushTool    = "push"

	instructions = "You are working inside a Lazaret sandbox, where you may do anything and install anything. " +
		"The user's credentials, their other files and their local network are outside it. " +
		"When a task needs one of those, ask with " + commandTool + "."

	toolList = `{"tools": [{
		"name": "` + commandTool + `",
		"title": "Run a command on the host",
		"description": "Ask the user to run one command on their own machine, outside your sandbox. ` +
		`Use it only for what cannot be done inside: a command that needs their credentials (gh, a cloud CLI), ` +
		`files outside the project, or a service on the host. Build, test, edit and install packages inside instead. ` +
		`The user reads the command and your justification and then approves, edits or denies it; ` +
		`this can take minutes, so wait. ` +
		`The command starts at the top of the project on the host, which is not at /workspace there, ` +
		`so use relative paths. ` +
		`One that a rule of the user's allows without asking starts in an empty directory instead. ` +
		`It has no shell, terminal or input: pipes, redirections, globs, ~, && and $VARIABLES are plain text. ` +
		`A denial is the user's decision and means that nothing ran. ` +
		`Do not repeat the request, reword it or look for a way round: ` +
		`go on without it, or tell the user what you need and why.",
		"inputSchema": {
			"type": "object",
			"properties": {
				"command": {"type": "string", "description": "The program and its arguments, ` +
		`with single quotes round any that hold spaces or punctuation"},
				"justification": {"type": "string", "description": "One or two sentences for the user: ` +
		`what this does, and why it needs the host"}
			},
			"required": ["command", "justification"]
		},
		"annotations": {"readOnlyHint": false, "destructiveHint": true, "idempotentHint": false, "openWorldHint": true}
	}, {
		"name": "` + browserTool + `",
		"title": "Open a page in the user's browser",
		"description": "Ask the user to open an http or https URL in their own browser, ` +
		`for a login or to show them a server that you started. ` +
		`A localhost port that the URL names is forwarded into the sandbox for a few minutes. ` +
		`You do not get the page. A denial is the user's decision: do not ask again.",
		"inputSchema": {
			"type": "object",
			"properties": {
				"url": {"type": "string", "description": "The whole URL"},
				"justification": {"type": "string", "description": "One sentence for the user: what the page is for"}
			},
			"required": ["url", "justification"]
		},
		"annotations": {"readOnlyHint": false, "destructiveHint": false, "openWorldHint": true}
	}, {
		"name": "` + pushTool + `",
		"title": "Push your branch",
		"description": "Ask the user to push your own git branch, lazaret/agent-NAME, ` +
		`to one of their remotes with their login. ` +
		`Commit first: they are shown the commits that exist now, and exactly those are pushed. ` +
		`This can take minutes, so wait. ` +
		`A denial is the user's decision: do not ask again.",
		"inputSchema": {
			"type": "object",
			"properties": {
				"remote": {"type": "string", "description": "The name of a configured remote; ` +
		`leave it out for the default one"},
				"pull_request": {"type": "boolean", "description": "Also open a pull request, ` +
		`whose title and body come from the commit messages"},
				"justification": {"type": "string", "description": "One sentence for the user: ` +
		`why the work should be pushed"}
			},
			"required": ["justification"]
		},
		"annotations": {"readOnlyHint": false, "destructiveHint": true, "idempotentHint": true, "openWorldHint": true}
	}]}`
)

func toolRequest(tool string, arguments json.RawMessage) (agentbroker.Request, error) {
	var given struct {
		Command       string `json:"command"`
		URL           string `json:"url"`
		Remote        string `json:"remote"`
		PullRequest   bool   `json:"pull_request"`
		Justification string `json:"justification"`
	}
	err := json.Unmarshal(arguments, &given)
	switch {
	case err == nil && tool == commandTool && given.Command != "":
		return agentbroker.Request{Command: given.Command, Justification: given.Justification}, nil
	case err == nil && tool == browserTool && given.URL != "":
		return agentbroker.Request{URL: given.URL, Justification: given.Justification}, nil
	case tool == pushTool && (err == nil || len(arguments) == 0):
		return agentbroker.Request{
			Command:       pushCommand(given.Remote, given.PullRequest),
			Justification: given.Justification,
		}, nil
	case tool == pushTool:
		return agentbroker.Request{}, errors.New("give remote and justification, each as one string")
	case tool == commandTool:
		return agentbroker.Request{}, errors.New("give command and justification, each as one string")
	}
	return agentbroker.Request{}, errors.New("give url and justification, each as one string")
}

// toolResult words a response for a model.
func toolResult(response agentbroker.Response) json.RawMessage {
	var text strings.Builder
	switch {
	case response.ExitCode != nil:
		fmt.Fprintf(&text, "Exit code %d.\n", *response.ExitCode)
	case response.Status == agentbroker.Denied:
		text.WriteString("Denied. Nothing ran. Do not ask again or look for a way round; " +
			"go on without it, or ask the user.\n")
	case response.Status != agentbroker.Unknown:
		text.WriteString("Nothing ran.\n")
	}
	for _, remark := range []string{response.Message, response.Hint} {
		if remark != "" {
			fmt.Fprintf(&text, "Lazaret: %s\n", remark)
		}
	}
	stdout, stderr := response.Output()
	describe(&text, "stdout", stdout, response.Truncated)
	describe(&text, "stderr", stderr, response.Truncated)
	failed := response.ExitCode == nil || *response.ExitCode != 0
	return fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}],"isError":%t}`, quote(text.String()), failed)
}

func describe(text *strings.Builder, stream string, output []byte, truncated bool) {
	const elsewhere = "run lazaret-escalate in your shell, with its output sent to a file"
	switch {
	case len(output) == 0:
	case !utf8.Valid(output) && !truncated: // a cut can split a character
		fmt.Fprintf(text, "\n%s: %d bytes that are not text; to get them, %s\n", stream, len(output), elsewhere)
	case len(output) > maxMCPText:
		fmt.Fprintf(text, "\n%s:\n%s\n[cut: %d more bytes; to get them, %s]\n",
			stream, output[:maxMCPText], len(output)-maxMCPText, elsewhere)
	default:
		fmt.Fprintf(text, "\n%s:\n%s", stream, output)
	}
}
