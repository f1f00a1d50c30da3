package bpf

import (
	"encoding/binary"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	vm "golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"lazaret/policy/syscalls"
)

const pid = 4321

// The committed files are read as text, so that each machine checks both architectures.
func TestCommittedFiltersAreCurrent(t *testing.T) {
	for arch, auditArch := range map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64} {
		names := map[uint32]string{}
		for _, m := range regexp.MustCompile(`(\d+): +"(\w+)"`).FindAllStringSubmatch(source(t, "jailbpf/names", arch), -1) {
			names[number(m[1])] = m[2]
		}
		for _, filter := range syscalls.All() {
			t.Run(filter.Name+"/"+arch, func(t *testing.T) {
				machine := load(t, filter, arch)
				for nr := range uint32(600) {
					for _, args := range probes(filter, names[nr]) {
						if got, want := run(t, machine, auditArch, nr, args), model(filter, names[nr], args); got != want {
							t.Errorf("%s%x: the filter says %#x, the table %#x", names[nr], args, got, want)
						}
					}
					const x32 = 0x4000_0000
					if run(t, machine, unix.AUDIT_ARCH_I386, nr, [6]uint64{}) != unix.SECCOMP_RET_KILL_PROCESS ||
						run(t, machine, auditArch, nr|x32, [6]uint64{}) != unix.SECCOMP_RET_KILL_PROCESS {
						t.Errorf("call %d of another ABI is not fatal", nr)
					}
				}
			})
		}
	}
}

func source(t *testing.T, stem, arch string) string {
	text, err := os.ReadFile(stem + "_" + arch + ".go")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func number(text string) uint32 {
	n, _ := strconv.ParseUint(text, 0, 32)
	return uint32(n)
}

func load(t *testing.T, filter syscalls.Filter, arch string) *vm.VM {
	_, text, current := strings.Cut(source(t, filter.File, arch),
		fmt.Sprintf("// %s is compiled from table %s.", filter.Name, filter.Digest()))
	if !current {
		t.Fatal("the table has changed; run: go generate ./internal/bpf")
	}
	text, _, _ = strings.Cut(text, "}}\n")
	var program Program
	for _, m := range regexp.MustCompile(`Code: (\w+), Jt: (\w+), Jf: (\w+), K: (\w+)`).FindAllStringSubmatch(text, -1) {
		program.Code = append(program.Code,
			unix.SockFilter{Code: uint16(number(m[1])), Jt: uint8(number(m[2])), Jf: uint8(number(m[3])), K: number(m[4])})
	}
	var code []vm.Instruction
	for _, i := range program.For(pid, unix.SECCOMP_RET_KILL_PROCESS) {
		code = append(code, vm.RawInstruction{Op: i.Code, Jt: i.Jt, Jf: i.Jf, K: i.K}.Disassemble())
	}
	machine, err := vm.NewVM(code)
	if err != nil {
		t.Fatal(err)
	}
	return machine
}

// run lays out struct seccomp_data for a machine that loads its words big-endian.
func run(t *testing.T, machine *vm.VM, arch, nr uint32, args [6]uint64) uint32 {
	words := []uint32{nr, arch, 0, 0}
	for _, arg := range args {
		words = append(words, uint32(arg), uint32(arg>>32))
	}
	data, _ := binary.Append(nil, binary.BigEndian, words)
	result, err := machine.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(result)
}

func value(c syscalls.Condition) uint64 {
	if c.Value == syscalls.OwnPID {
		return pid
	}
	return c.Value
}

// probes returns arguments that satisfy each rule for call, and all that are one bit away.
func probes(filter syscalls.Filter, call string) [][6]uint64 {
	all := [][6]uint64{{}, {1, 2, 3, 4, 5, 6}}
	for _, rule := range filter.Rules {
		if rule.Call != call {
			continue
		}
		var args [6]uint64
		for _, c := range rule.When {
			args[c.Arg] = value(c)
		}
		all = append(all, args)
		for _, c := range rule.When {
			for bit := range 64 {
				near := args
				near[c.Arg] ^= 1 << bit
				all = append(all, near)
			}
		}
	}
	return all
}

func model(filter syscalls.Filter, call string, args [6]uint64) uint32 {
	for _, rule := range filter.Rules {
		fails := func(c syscalls.Condition) bool { return args[c.Arg]&c.Mask != value(c) }
		switch {
		case rule.Call != call || slices.ContainsFunc(rule.When, fails):
		case rule.Errno != 0:
			return unix.SECCOMP_RET_ERRNO | uint32(rule.Errno)
		default:
			return unix.SECCOMP_RET_ALLOW
		}
	}
	return unix.SECCOMP_RET_KILL_PROCESS
}
