package sandboxinit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/keeperinit"
	"lazaret/internal/proto/wire"
)

// A session is one command that the keeper ordered. Its first process leads a Unix session and a process group.
type session struct {
	id        uint32
	pid       int
	terminal  *pty // nil with pipes
	inService bool
}

// start closes files. If the command cannot start, it says why on the command's stderr and returns the exit status.
func (s *session) start(command clientkeeper.Command, files []*os.File) uint8 {
	stdio := files
	if command.Terminal != nil && len(files) == 1 {
		terminal, replica, err := openPTY(*command.Terminal, files[0])
		if err != nil {
			fail.Print(files[0], "lazaret", fmt.Errorf("cannot make a terminal: %w", err))
			wire.CloseAll(files...)
			return fail.ExitLazaret
		}
		s.terminal, stdio = terminal, []*os.File{replica, replica, replica}
	}
	defer wire.CloseAll(stdio...)
	if len(stdio) != 3 {
		return fail.ExitLazaret
	}
	err := s.fork(command, stdio)
	if s.terminal != nil {
		s.terminal.relay(s.pid)
	}
	if err == nil {
		return 0
	}
	fail.Print(stdio[2], "lazaret", err)
	if errors.Is(err, fs.ErrNotExist) {
		return fail.ExitNotFound
	}
	return fail.ExitCannotRun
}

func (s *session) fork(command clientkeeper.Command, stdio []*os.File) error {
	inherited := os.Environ()
	var credential *syscall.Credential
	if service := command.Service; service != nil {
		as, err := findAccount(service.User, service.Rights.Groups)
		if err == nil && s.id == keeperinit.MainSession {
			err = standIn(*service, as, stdio)
		}
		if err != nil {
			return err
		}
		inherited = append(inherited, "HOME="+as.home)
		if service.KeepsRoot {
			credential = &as.Credential
		}
	}
	env := environment(inherited, command.Env)
	argv := make([]string, len(command.Argv))
	for i, arg := range command.Argv {
		argv[i] = string(arg)
	}
	if len(argv) == 0 {
		argv = []string{defaultShell()}
	}
	dir := existingAncestor(command.Dir)
	program, err := lookPath(argv[0], lookUp(env, "PATH"), dir)
	if err != nil {
		return fail.Hint(fmt.Errorf("cannot run %s: %w", argv[0], err),
			"the command runs inside the sandbox: install it there, or use a profile whose image has it")
	}
	attributes := &syscall.ProcAttr{
		Dir:   dir,
		Env:   append(env, "PWD="+dir),
		Files: []uintptr{stdio[0].Fd(), stdio[1].Fd(), stdio[2].Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: s.terminal != nil, Credential: credential},
	}
	if s.pid, err = syscall.ForkExec(program, argv, attributes); err != nil {
		return fmt.Errorf("cannot run %s: %w", argv[0], err)
	}
	return nil
}

// environment lays the keeper's variables over the image's.
func environment(image, ordered []string) []string {
	env := keeperinit.Resolve(slices.Concat(image, ordered))
	// Lazaret's own directory comes first, so that its xdg-open is the one found.
	env = keeperinit.Resolve(append(env, "PATH="+plan.BinDir+":"+lookUp(env, "PATH")))
	return slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "PWD=") })
}

func lookUp(env []string, name string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func defaultShell() string {
	if unix.Access("/bin/bash", unix.X_OK) == nil {
		return "/bin/bash"
	}
	return "/bin/sh"
}

// existingAncestor allows for a folder that the user has but a private checkout lacks.
func existingAncestor(dir string) string {
	for dir = filepath.Join("/", dir); unix.Access(dir, unix.X_OK) != nil && dir != "/"; {
		dir = filepath.Dir(dir)
	}
	return dir
}

// lookPath searches the command's PATH, which is not init's own.
func lookPath(name, path, dir string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	result := unix.ENOENT
	for _, entry := range filepath.SplitList(path) {
		candidate := filepath.Join(entry, name)
		if !filepath.IsAbs(candidate) {
			candidate = filepath.Join(dir, candidate)
		}
		if info, err := os.Stat(candidate); err == nil && !info.IsDir() {
			if info.Mode()&0o111 != 0 {
				return candidate, nil
			}
			result = unix.EACCES
		}
	}
	return "", result
}
