package limits

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/policy/resources"
)

// poolSlice holds the scopes of all of a user's sandboxes.
const poolSlice = "lazaret.slice"

// manager is a connection to the user's systemd, or for root the machine's.
type manager struct{ dbus.BusObject }

// property has the shape that systemd's methods take.
type property struct {
	Name  string
	Value dbus.Variant
}

// managerSocket says why there is no systemd to ask, or where its bus is.
func managerSocket(uid int) (string, error) {
	var mounted unix.Statfs_t
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return "", fail.New("this machine does not run systemd", "")
	}
	if unix.Statfs(cgroupRoot, &mounted) != nil || mounted.Type != unix.CGROUP2_SUPER_MAGIC {
		return "", fail.New("this machine uses cgroup v1", "boot with systemd.unified_cgroup_hierarchy=1")
	}
	socket, fix := "/run/dbus/system_bus_socket", "install dbus"
	if uid != 0 {
		socket = filepath.Join("/run/user", strconv.Itoa(uid), "bus")
		fix = "install dbus-user-session, and log in directly rather than through su or sudo"
	}
	if _, err := os.Stat(socket); err != nil {
		return "", fail.New("this login has no bus to systemd", fix)
	}
	return socket, nil
}

func hostUID(uidMap string, uid int) int {
	for line := range strings.Lines(uidMap) {
		var inside, outside, count int
		if _, err := fmt.Sscan(line, &inside, &outside, &count); err == nil && inside <= uid && uid < inside+count {
			return outside + uid - inside
		}
	}
	return uid
}

// HostUID is the user's own, also in Podman's user namespace, where the keeper looks like root.
func HostUID() int { return hostUID(readFile("/proc/self/uid_map"), os.Geteuid()) }

// dialManager returns a connection that ends with ctx.
func dialManager(ctx context.Context) (manager, error) {
	uid := HostUID()
	socket, err := managerSocket(uid)
	if err != nil {
		return manager{}, err
	}
	bus, err := dbus.Connect("unix:path="+socket, dbus.WithAuth(dbus.AuthExternal(strconv.Itoa(uid))),
		dbus.WithContext(ctx))
	if err != nil {
		return manager{}, fmt.Errorf("cannot reach systemd: %w", err)
	}
	return manager{bus.Object("org.freedesktop.systemd1", "/org/freedesktop/systemd1")}, nil
}

// startScope asks for a scope around one process. It goes away by itself with its last process.
func (m manager) startScope(name, description string, pid int, more ...property) error {
	properties := append([]property{
		{"Description", dbus.MakeVariant(description)},
		{"PIDs", dbus.MakeVariant([]uint32{uint32(pid)})},
		{"CollectMode", dbus.MakeVariant("inactive-or-failed")},
	}, more...)
	var noOtherUnits []struct {
		Name       string
		Properties []property
	}
	const method = "org.freedesktop.systemd1.Manager.StartTransientUnit"
	return m.Call(method, 0, name, "fail", properties, noOtherUnits).Err
}

// join moves this process into a new scope whose cgroup it may divide, and returns that cgroup.
// A process of a login session cannot move there by itself.
func (m manager) join(ctx context.Context, id string, inPool bool) (cgroup, error) {
	name := "lazaret-" + id + ".scope"
	properties := []property{
		{"Delegate", dbus.MakeVariant(true)},
		{"TasksMax", dbus.MakeVariant(^uint64(0))}, // the sandbox gets a bound that leaves the keeper out
		{"CPUWeight", dbus.MakeVariant(uint64(resources.CPUWeight))},
	}
	if inPool {
		properties = append(properties, property{"Slice", dbus.MakeVariant(poolSlice)})
	}
	// Without this, systemd ends the keeper when the kernel kills gVisor. Before release 253 it knows neither.
	survive := property{"OOMPolicy", dbus.MakeVariant("continue")}
	description := "Lazaret sandbox " + id
	err := m.startScope(name, description, os.Getpid(), append(properties, survive)...)
	if refusal, ok := errors.AsType[dbus.Error](err); ok && strings.Contains(refusal.Error(), survive.Name) {
		err = m.startScope(name, description, os.Getpid(), properties...)
	}
	for err == nil {
		var own cgroup
		if own, err = ownCgroup(); own.name() == name {
			return own, nil
		}
		time.Sleep(joinPause)
		err = errors.Join(err, context.Cause(ctx))
	}
	return "", fmt.Errorf("systemd made no scope: %w", err)
}

// limitPool sets the defaults of the slice until the next reboot. What the user has set there stays.
func (m manager) limitPool(pool cgroup) error {
	var properties []property
	if pool.number("memory.max") == 0 {
		properties = append(properties,
			property{"MemoryMax", dbus.MakeVariant(uint64(resources.SharedMemory(machineMemory())))},
			property{"MemorySwapMax", dbus.MakeVariant(uint64(0))}) // or a hog would go on, and make the desktop crawl
		if weight := pool.number("cpu.weight"); weight == 0 || weight == 100 {
			properties = append(properties, property{"CPUWeight", dbus.MakeVariant(uint64(resources.CPUWeight))})
		}
	}
	if len(properties) == 0 {
		return nil
	}
	const method, untilReboot = "org.freedesktop.systemd1.Manager.SetUnitProperties", true
	if err := m.Call(method, 0, poolSlice, untilReboot, properties).Err; err != nil {
		return fmt.Errorf("systemd did not limit %s: %w", poolSlice, err)
	}
	return nil
}
