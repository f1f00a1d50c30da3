// Package hostgit runs the host's git on the user's own repository, with hooks, fsmonitor, submodule recursion,
// replacement objects and the network off. Every command line of git on the host is made here, and confined.go says
// what each may touch.
package hostgit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"lazaret/internal/fail"
	"lazaret/policy/subpath"
)

// Git is a way to start git. Its methods return changed copies.
type Git struct {
	program string
	dir     string
	env     []string
	options []string
	input   string

	fence     *fence // nil for a git that is not confined
	installed func() (installation, error)

	maxOutput int    // of Run
	maxMemory uint64 // of a git that expands trees; 0 in a sandbox, which has its own limit
}

// New finds git on those parts of PATH that lie outside project, since a sandbox can write the others.
func New(project string) (Git, error) {
	search := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		resolved, err := filepath.EvalSymlinks(dir)
		return err != nil || !filepath.IsAbs(dir) || subpath.Within(dir, project) || subpath.Within(resolved, project)
	})
	g := Git{dir: "/", env: slices.DeleteFunc(os.Environ(), redirects), maxOutput: maxOutput, maxMemory: maxMemory}.
		Env("PATH="+strings.Join(search, ":"), "LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0",
			"GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none").
		Set("core.hooksPath=/dev/null", "core.fsmonitor=false", "submodule.recurse=false", "core.splitIndex=false",
			"gc.auto=0", "maintenance.auto=false",
			"hook.reference-transaction.enabled=false", "hook.post-index-change.enabled=false") // see withoutHooks
	for _, dir := range search {
		if program, err := exec.LookPath(filepath.Join(dir, "git")); err == nil {
			g.program = program
			env := g.env
			g.installed = sync.OnceValues(func() (installation, error) { return findInstallation(program, env) })
			return g, nil
		}
	}
	return g, fail.New("git is not installed on this machine", "install git")
}

// redirects picks the variables that would point git at another repository, as they are set while a hook runs.
func redirects(variable string) bool {
	kept := []string{"GIT_CONFIG_GLOBAL=", "GIT_CONFIG_SYSTEM=", "GIT_CONFIG_NOSYSTEM=",
		"GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_EXEC_PATH=", "GIT_SSH", "GIT_SSL_", "GIT_LFS_"}
	return strings.HasPrefix(variable, "GIT_") &&
		!slices.ContainsFunc(kept, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

// Inside returns a Git that runs in a sandbox, through the argv prefix. All that it prints is hostile.
func Inside(prefix []string, options ...string) Git {
	options = slices.Concat(prefix[1:], []string{"git"}, options)
	return Git{program: prefix[0], dir: "/", env: os.Environ(), options: options, maxOutput: maxOutput}
}

// Env adds NAME=value variables.
func (g Git) Env(variables ...string) Git {
	g.env = slices.Concat(g.env, variables)
	return g
}

// Input supplies stdin.
func (g Git) Input(text string) Git {
	g.input = text
	return g
}

// AtMost lowers the number of bytes that Run takes.
func (g Git) AtMost(bytes int) Git {
	g.maxOutput = bytes
	return g
}

// Index makes git use another index file.
func (g Git) Index(file string) Git { return g.Env("GIT_INDEX_FILE=" + file) }

// In returns a Git whose work tree is dir. It runs the filters that the user has configured.
func (g Git) In(dir string) Git {
	g = g.Env("GIT_WORK_TREE=" + dir)
	g.dir = dir
	return g
}

// Online lets a checkout fetch what a partial clone lacks, from the user's own remotes.
func (g Git) Online() Git {
	g.env = slices.DeleteFunc(slices.Clone(g.env), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_NO_LAZY_FETCH=") || strings.HasPrefix(variable, "GIT_ALLOW_PROTOCOL=")
	})
	return g
}

// Run returns git's output, which may be partial when there is an error.
func (g Git) Run(ctx context.Context, args ...string) (string, error) {
	output := boundedText{most: g.maxOutput}
	err := g.Stream(ctx, nil, &output, args...)
	if output.overflow != nil {
		return "", output.overflow
	}
	return output.text.String(), err
}

// Line is Run for an answer of one line.
func (g Git) Line(ctx context.Context, args ...string) (string, error) {
	output, err := g.Run(ctx, args...)
	return strings.TrimSuffix(output, "\n"), err
}

// Fields is Run for output that -z has separated.
func (g Git) Fields(ctx context.Context, args ...string) ([]string, error) {
	output, err := g.Run(ctx, args...)
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 }), err
}

// Stream runs git between stdin and stdout, either of which may be nil.
func (g Git) Stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, g.program, slices.Concat(g.options, args)...)
	if stdin == nil && g.input != "" {
		stdin = strings.NewReader(g.input)
	}
	var message head
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = g.dir, g.env, stdin, stdout, &message
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that git takes its lock files away
	cmd.WaitDelay = 5 * time.Second
	limited := g.maxMemory > 0 && expandsTrees(args)
	err := g.start(cmd, args)
	if err == nil && limited {
		err = g.limitMemory(cmd)
	}
	if err == nil {
		err = cmd.Wait()
	}
	switch {
	case err == nil:
		return nil
	case limited && ranOutOfMemory(message):
		return fail.New(fmt.Sprintf("git %s needs more than %d MiB of memory", args[0], g.maxMemory>>20), tooLargeHint)
	default:
		return &failure{args[0], strings.TrimSpace(string(message)), errors.Join(ctx.Err(), err)}
	}
}

// No reports whether err is git's answer "no", which is exit status 1.
func No(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 1
}

type failure struct {
	command, message string
	cause            error
}

func (f *failure) Unwrap() error { return f.cause }

func (f *failure) Error() string {
	if f.message == "" {
		return fmt.Sprintf("git %s: %v", f.command, f.cause)
	}
	return fmt.Sprintf("git %s: %s", f.command, f.message)
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxMessage-len(*h))]...)
	return len(p), nil
}
