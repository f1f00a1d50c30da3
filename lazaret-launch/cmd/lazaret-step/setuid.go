package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"lazaret/lazaret-launch/internal/buildstep"
)

// gVisor 20240729 ignores the setuid bit, and Dockerfiles use sudo after USER. So for the length of such a step, each
// setuid program on PATH is a script that asks this process to run the real one. That gets its owner as its real
// user too, since gVisor would reset an effective one.
const (
	setuidFlag   = "--setuid"
	setuidSocket = buildstep.Dir + "/setuid"
	standIn      = "#!" + buildstep.Program + " " + setuidFlag + "\n"
)

// actOnTheCaller lists programs that would change root's account in place of the user's, or that cannot work here.
var actOnTheCaller = []string{"chfn", "chsh", "gpasswd", "newgrp", "passwd", "mount", "umount"}

// setuidPrograms holds the owner of each program that has been moved aside, by its usual path.
type setuidPrograms map[string]uint32

type setuidCall struct {
	Path, Dir string
	Args, Env []string
}

func aside(path string) string {
	return filepath.Join(filepath.Dir(path), ".setuid-"+filepath.Base(path))
}

func replaceSetuid() setuidPrograms {
	programs, seen := setuidPrograms{}, map[string]bool{}
	for _, dir := range filepath.SplitList(os.Getenv("PATH") + ":/usr/bin:/bin") {
		dir, err := filepath.EvalSymlinks(dir)
		if err != nil || seen[dir] || !filepath.IsAbs(dir) {
			continue
		}
		seen[dir] = true
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.Type().IsRegular() && !slices.Contains(actOnTheCaller, entry.Name()) {
				programs.replace(filepath.Join(dir, entry.Name()))
			}
		}
	}
	return programs
}

func (p setuidPrograms) replace(path string) {
	info, err := os.Lstat(path)
	if err != nil || info.Mode()&fs.ModeSetuid == 0 || os.Rename(path, aside(path)) != nil {
		return
	}
	stat, _ := info.Sys().(*syscall.Stat_t) // as always on Linux
	p[path] = stat.Uid
	if os.WriteFile(path, []byte(standIn), 0o755) != nil {
		_ = os.Rename(aside(path), path) // it stays as it was
	}
}

// restore leaves a program alone that the step has replaced or removed.
func (p setuidPrograms) restore() {
	for path := range p {
		if content, _ := os.ReadFile(path); string(content) == standIn {
			_ = os.Rename(aside(path), path)
		}
		_ = os.Remove(aside(path))
	}
}

func (p setuidPrograms) serve(children *children, user buildstep.User) error {
	listener, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	err = errors.Join(unix.Bind(listener, &unix.SockaddrUnix{Name: setuidSocket}), os.Chmod(setuidSocket, 0o666),
		unix.Listen(listener, unix.SOMAXCONN))
	go func() {
		for {
			fd, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
			if err == nil {
				go p.answer(os.NewFile(uintptr(fd), "caller"), children, user)
			} else if !errors.Is(err, unix.EINTR) {
				return
			}
		}
	}()
	return err
}

// answer takes the caller's three streams and a setuidCall. It sends back the status as one byte, or why there is none.
func (p setuidPrograms) answer(caller *os.File, children *children, user buildstep.User) {
	defer func() { _ = caller.Close() }()
	ended, err := p.start(caller, children, user)
	if err != nil {
		_, _ = fmt.Fprint(caller, err)
		return
	}
	_, _ = caller.Write([]byte{byte(<-ended)}) //nolint:gosec // a status is a byte
}

func (p setuidPrograms) start(caller *os.File, children *children, user buildstep.User) (<-chan int, error) {
	streams, err := receiveStreams(int(caller.Fd()))
	defer func() {
		for _, stream := range streams {
			_ = stream.Close()
		}
	}()
	var call setuidCall
	text, readErr := io.ReadAll(caller)
	if err := errors.Join(err, readErr, json.Unmarshal(text, &call)); err != nil {
		return nil, err
	}
	owner, known := p[call.Path]
	if !known || len(streams) != 3 {
		return nil, errors.New("it was not a setuid program when the step began")
	}
	user.UID = owner
	return children.start(&exec.Cmd{
		Path: aside(call.Path), Args: call.Args, Env: call.Env, Dir: call.Dir, SysProcAttr: as(user),
		Stdin: streams[0], Stdout: streams[1], Stderr: streams[2],
	})
}

func receiveStreams(socket int) (streams []*os.File, err error) {
	control := make([]byte, unix.CmsgSpace(3*4))
	_, length, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if errors.Is(err, unix.EINTR) {
		return receiveStreams(socket)
	}
	messages, _ := unix.ParseSocketControlMessage(control[:length])
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			streams = append(streams, os.NewFile(uintptr(fd), "stream"))
		}
	}
	return streams, err
}

// callSetuid gets the path by which the script was started, and its arguments.
func callSetuid(args []string) (int, error) {
	call := setuidCall{Args: args, Env: os.Environ()}
	path, err := filepath.Abs(args[0])
	if err == nil {
		call.Path, err = filepath.EvalSymlinks(path)
	}
	call.Dir, _ = os.Getwd() // one that was removed is no reason to fail
	fd, socketErr := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err = errors.Join(err, socketErr); err != nil {
		return 0, err
	}
	err = errors.Join(unix.Connect(fd, &unix.SockaddrUnix{Name: setuidSocket}),
		unix.Sendmsg(fd, []byte{0}, unix.UnixRights(0, 1, 2), nil, 0))
	server := os.NewFile(uintptr(fd), setuidSocket)
	var status []byte
	if err = errors.Join(err, json.NewEncoder(server).Encode(call), unix.Shutdown(fd, unix.SHUT_WR)); err == nil {
		status, err = io.ReadAll(server)
	}
	if err == nil && len(status) != 1 {
		err = errors.New(string(status))
	}
	if err != nil {
		return 0, fmt.Errorf("cannot run %s as its owner: %w", args[0], err)
	}
	return int(status[0]), nil
}
