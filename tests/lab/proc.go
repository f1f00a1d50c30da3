package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Proc describes a process of the lab.
type Proc struct {
	PID, Parent int
	Args        []string
}

func (p Proc) String() string { return fmt.Sprintf("%d %.200s", p.PID, strings.Join(p.Args, " ")) }

// PeakMemory returns the most that the process has had resident, in MB.
func (p Proc) PeakMemory(t testing.TB) float64 {
	t.Helper()
	return p.kibibytes(t, "VmHWM") * 1024 / 1e6
}

func (p Proc) kibibytes(t testing.TB, field string) (value float64) {
	t.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID))
	_, rest, _ := strings.Cut(string(status), field+":")
	if _, err := fmt.Sscan(rest, &value); err != nil {
		t.Fatalf("%s has ended", p)
	}
	return value
}

// CapMemory makes a process of the user's fail once it has that many more MiB of private writable memory than now.
func (u *User) CapMemory(p Proc, mebibytes int) {
	u.T.Helper()
	u.Sh(fmt.Sprintf("prlimit --pid %d --data=%d:", p.PID, int(p.kibibytes(u.T, "VmData"))<<10+mebibytes<<20))
}

// Keeper returns the keeper of the user's running sandbox of this name.
func (u *User) Keeper(name string) Proc {
	u.T.Helper()
	var listed []struct {
		Name string `json:"name"`
		PID  int    `json:"keeper_pid"`
	}
	_ = json.Unmarshal([]byte(u.Must("lazaret-launch", "ps", "--json")), &listed)
	for _, sandbox := range listed {
		if sandbox.Name == name {
			return Proc{PID: sandbox.PID}
		}
	}
	u.T.Fatalf("%s is not running", name)
	return Proc{}
}

// Processes lists the lab's live processes whose command line holds every text. Nothing outside the lab is visible.
func Processes(texts ...string) []Proc {
	var found []Proc
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		line, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) < 7 || isExiting(fields[6]) {
			continue
		}
		p := Proc{PID: pid, Args: strings.Split(strings.TrimRight(string(line), "\x00"), "\x00")}
		p.Parent, _ = strconv.Atoi(fields[1])
		if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(strings.Join(p.Args, " "), text) }) {
			found = append(found, p)
		}
	}
	return found
}

// isExiting reads the kernel's flags of a process. It is true of a zombie, and of one that the kernel is still taking apart.
func isExiting(flags string) bool {
	const exiting = 0x4 // PF_EXITING
	bits, _ := strconv.ParseUint(flags, 10, 64)
	return bits&exiting != 0
}
