package main

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
)

// A Go program cannot run Go code between clone and execve, and starting itself a second time would double the cost
// of a run. So the jail writes down, in advance, each system call that its children will make. They share its memory,
// and a loop of a few instructions (script_*.s) makes the calls and stores the results. That loop uses no stack.

// step is one system call. The assembly reads the fields up to result.
type step struct {
	number   uintptr
	args     [6]uintptr
	fd       *int32 // if set, gives the first argument
	onlyIf   *int32 // if set, the call is made only when *onlyIf&mask is not 0
	mask     uintptr
	optional uintptr // if 0, a failure ends the process
	copyTo   *int32  // if set, receives the result
	child    *step   // for clone3: where the new process goes on
	next     *step
	result   int64 // as the kernel gave it, or notMade

	stage stage
	name  string
}

const notMade = -1 << 32

// stage says what a run of steps achieves, and how its failure is reported.
type stage struct {
	goal   string
	status int
	hint   string
}

// script is the life of one process. Its last step must not return.
type script struct {
	steps []*step
	stage stage            // of the steps added next
	held  []unsafe.Pointer // all that the arguments point to; keeps it on the heap, where nothing moves
}

// spawn calls clone3 and returns its result. The new process runs first and the steps after it.
func spawn(args *cloneArgs, size uintptr, first *step) int64

// cloneArgs is the kernel's struct clone_args.
type cloneArgs struct {
	flags, pidfd, _, _, exitSignal, _, _, _ uint64
}

func (s *script) call(name string, number uintptr, args ...uintptr) *step {
	added := &step{number: number, result: notMade, stage: s.stage, name: name}
	copy(added.args[:], args)
	if len(s.steps) > 0 {
		s.steps[len(s.steps)-1].next = added
	}
	s.steps = append(s.steps, added)
	return added
}

func (s *step) mayFail() *step { s.optional = 1; return s }

func (s *step) when(word *int32, mask uint32) *step { s.onlyIf, s.mask = word, uintptr(mask); return s }

func (s *step) into(word *int32) *step { s.copyTo = word; return s }

func (s *step) on(fd *int32) *step { s.fd = fd; return s }

func (s *step) succeeded() bool { return s != nil && s.result >= 0 }

// errno returns the error of a call that was made and failed, or 0.
func (s *step) errno() unix.Errno {
	if s.result >= 0 || s.result == notMade {
		return 0
	}
	return unix.Errno(-s.result)
}

// address returns p as an argument.
func address[T any](s *script, p *T) uintptr {
	s.held = append(s.held, unsafe.Pointer(p))
	return uintptr(unsafe.Pointer(p))
}

// text returns a C string as an argument. Everything here comes from argv or the environment, so it holds no NUL.
func (s *script) text(value string) uintptr { return address(s, &append([]byte(value), 0)[0]) }

func (s *script) texts(values []string) uintptr {
	pointers := make([]uintptr, len(values)+1)
	for i, value := range values {
		pointers[i] = s.text(value)
	}
	return address(s, &pointers[0])
}

// signed returns a negative number as an argument.
func signed(n int) uintptr { return uintptr(n) }

// failure returns the error that ended the script's process, if one did.
func (s *script) failure() error {
	for _, made := range s.steps {
		if made.errno() != 0 && made.optional == 0 {
			return made.stage.fail(fmt.Errorf("%s: %w", made.name, made.errno()))
		}
	}
	return nil
}

func (s stage) fail(cause error) error {
	return statusError{fail.Hint(fmt.Errorf("cannot %s: %w", s.goal, cause), s.hint), s.status}
}

// trace describes the calls that were made, for --verbose.
func (s *script) trace() []string {
	var lines []string
	for _, made := range s.steps {
		line := made.stage.goal + ": " + made.name
		if made.errno() != 0 {
			line += ": " + made.errno().Error()
		}
		if made.result != notMade && (len(lines) == 0 || lines[len(lines)-1] != line) {
			lines = append(lines, line)
		}
	}
	return lines
}
