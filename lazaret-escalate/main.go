// Command lazaret-escalate is all of Lazaret that runs inside a sandbox: its first process, the client for host
// commands, a stand-in for xdg-open, and an MCP server.
//
// It trusts the host. It holds the sandbox's own certificate, as every process inside does. Its loss costs nothing:
// the host treats whatever it sends as hostile.
//
// It starts on every launch and for every request, under gVisor, so it links little and initialises nothing early.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"lazaret/internal/fail"
	"lazaret/internal/proto/agentbroker"
	"lazaret/internal/version"
	"lazaret/lazaret-escalate/internal/docker"
	"lazaret/lazaret-escalate/internal/sandboxinit"
	"lazaret/policy/command"
	"lazaret/policy/push"
)

const (
	program = "lazaret-escalate"
	usage   = `Ask, from inside a sandbox, for something to be done on the host.

Usage:
  lazaret-escalate [-j TEXT] [--json] -- program [args...]
  lazaret-escalate [-j TEXT] [--json] -c 'command'
  lazaret-escalate [-j TEXT] [--json] open URL   open a page in the host's browser
  lazaret-escalate [-j TEXT] [--json] push [--pr] [REMOTE]
                                                 push your branch with the user's login;
                                                 --pr opens a pull request, worded after the commits
  lazaret-escalate mcp                           serve all three as MCP tools on stdio

Options:
  -j, --justification TEXT   why the host is needed; the user reads this
  -c, --command STRING       split STRING as a shell would, but expand nothing
      --json                 print the response object instead of the output
  -h, --help
      --version

The user decides in lazaret-approve, unless one of their rules allows the command.
It runs with no shell, no terminal and no input: pipes, globs and $VARIABLES are
plain text. Paths are the host's, and relative ones start at the project's top;
under a rule they start in an empty directory.

Exit status: the command's own; 126 denied; 127 no such program; 2 wrong usage;
125 anything else (no approver, escalation off, outcome unknown).
`
)

func main() {
	args := os.Args[1:]
	if filepath.Base(os.Args[0]) == "xdg-open" && (len(args) != 1 || args[0] != "--help" && args[0] != "--version") {
		args = append([]string{"open"}, args...)
	}
	switch {
	case filepath.Base(os.Args[0]) == "runc":
		os.Exit(statusOf(docker.Runc(args)))
	case len(args) > 0 && args[0] == "__init":
		os.Exit(statusOf(sandboxinit.Main()))
	case len(args) == 2 && fileVerbs[args[0]] != nil:
		os.Exit(runFileVerb(args[0], args[1]))
	}
	os.Exit(run(args))
}

// statusOf prints a failure of init or of runc's stand-in.
func statusOf(err error) int {
	if err == nil {
		return 0
	}
	fail.Print(os.Stderr, "lazaret", err)
	return fail.ExitLazaret
}

func run(args []string) int {
	o, err := parseOptions(args)
	switch {
	case err != nil:
		fail.Print(os.Stderr, program,
			fail.Hint(err, "usage: lazaret-escalate [-j TEXT] -- program [args...]; see --help"))
		return fail.ExitUsage
	case o.help:
		fmt.Print(usage)
		return 0
	case o.version:
		fmt.Println(program, version.Long())
		return 0
	case o.mcp:
		return serveMCP(os.Stdin, os.Stdout, call)
	}
	slow := time.AfterFunc(noticeAfter, func() {
		if term.IsTerminal(int(os.Stderr.Fd())) {
			fail.Say(os.Stderr, program, "waiting for the host; the request is in lazaret-approve")
		}
	})
	response := call(nil, o.request) // a signal ends the process, and that withdraws the request
	slow.Stop()
	if err := report(response, o.json); err != nil {
		fail.Print(os.Stderr, program, err)
		return fail.ExitLazaret
	}
	return exitStatus(response)
}

type options struct {
	request                  agentbroker.Request
	json, mcp, help, version bool
}

// parseOptions stops at the first word that is not an option, so that the command's own options are left alone.
func parseOptions(args []string) (options, error) {
	var o options
	var raw *string
	dashes := false
	for !dashes && len(args) > 0 && strings.HasPrefix(args[0], "-") {
		name, value, attached := strings.Cut(args[0], "=")
		args = args[1:]
		switch name {
		case "--":
			dashes = true
		case "--json":
			o.json = true
		case "-h", "--help":
			return options{help: true}, nil
		case "--version":
			return options{version: true}, nil
		case "-j", "--justification", "-c", "--command":
			if !attached && len(args) == 0 {
				return o, fmt.Errorf("%s needs a value", name)
			} else if !attached {
				value, args = args[0], args[1:]
			}
			attached = false
			if name == "-c" || name == "--command" {
				raw = &value
			} else {
				o.request.Justification = value
			}
		default:
			return o, fmt.Errorf("unknown option %s", name)
		}
		if attached {
			return o, fmt.Errorf("%s takes no value", name)
		}
	}
	switch {
	case raw != nil && len(args) > 0:
		return o, errors.New("-c takes the whole command as one argument")
	case raw != nil:
		o.request.SetCommand(*raw)
	case len(args) == 0:
		return o, errors.New("no command was given")
	case !dashes && args[0] == "mcp":
		o.mcp = true
		if len(args) > 1 {
			return parseVerbFlag(args, "mcp takes no arguments")
		}
	case !dashes && args[0] == "open":
		if len(args) != 2 || args[1] == "" || args[1][0] == '-' {
			return parseVerbFlag(args, "open takes one URL")
		}
		o.request.URL = args[1]
	case !dashes && args[0] == "push":
		pull := slices.Contains(args, "--pr")
		args = slices.DeleteFunc(args, func(arg string) bool { return arg == "--pr" })
		remote := append(args, "")[1]
		if len(args) > 2 || strings.HasPrefix(remote, "-") {
			return parseVerbFlag(args, "push takes at most one remote")
		}
		o.request.SetCommand(pushCommand(remote, pull))
	default:
		o.request.SetCommand(command.Join(args))
	}
	return o, nil
}

func pushCommand(remote string, pull bool) string {
	if pull {
		return command.Join(push.PullCommand(remote))
	}
	return command.Join(push.Command(remote))
}

// parseVerbFlag lets --help follow a verb.
func parseVerbFlag(args []string, complaint string) (options, error) {
	if len(args) == 2 && (args[1] == "--help" || args[1] == "-h") {
		return options{help: true}, nil
	}
	return options{}, errors.New(complaint)
}

func report(response agentbroker.Response, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(response)
	}
	stdout, stderr := response.Output()
	_, err := os.Stdout.Write(stdout)
	_, _ = os.Stderr.Write(stderr)
	if response.Message != "" {
		if len(stderr) > 0 && stderr[len(stderr)-1] != '\n' {
			fmt.Fprintln(os.Stderr)
		}
		fail.Say(os.Stderr, program, response.Message)
	}
	if response.Hint != "" {
		fail.Say(os.Stderr, program, "hint: "+response.Hint)
	}
	return err
}

func exitStatus(response agentbroker.Response) int {
	switch {
	case response.ExitCode != nil:
		return *response.ExitCode
	case response.Status == agentbroker.Denied:
		return fail.ExitCannotRun
	case response.Status == agentbroker.NotFound:
		return fail.ExitNotFound
	}
	return fail.ExitLazaret
}
