package doctor

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"lazaret/lazaret-launch/internal/helper"
)

// ProbeMode is the argument of a lazaret-doctor that calls [Probe].
const ProbeMode = "__probe"

const loadNftables = "sudo modprobe -a nf_tables nft_ct nft_chain_nat nft_nat nft_redir nft_reject_inet nft_limit"

// countRanges reads /etc/subuid or /etc/subgid. It returns how many ids the owners have, and the first free one.
func countRanges(table string, owners ...string) (owned, free uint64) {
	free = 100000
	for line := range strings.Lines(table) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) != 3 {
			continue
		}
		first, errFirst := strconv.ParseUint(fields[1], 10, 32)
		count, errCount := strconv.ParseUint(fields[2], 10, 32)
		if errFirst != nil || errCount != nil {
			continue
		}
		free = max(free, first+count)
		if slices.Contains(owners, fields[0]) {
			owned += count
		}
	}
	return owned, free
}

func (e *exam) ranges() Finding {
	if e.tools.Root {
		return warn("not needed as root, but an escape from gVisor would be root too",
			"run Lazaret as an ordinary user")
	}
	for _, helper := range []string{"newuidmap", "newgidmap"} {
		if _, err := exec.LookPath(helper); err != nil {
			return failed(helper+" is not installed", install("uidmap"))
		}
	}
	for line := range strings.Lines(read("/etc/nsswitch.conf")) {
		if strings.HasPrefix(line, "subid:") && !strings.Contains(line, "files") {
			return pass("from a directory service") // the next check counts them
		}
	}
	name := userName()
	var files, flags []string
	for _, kind := range []string{"subuid", "subgid"} {
		if owned, free := countRanges(read("/etc/"+kind), name, strconv.Itoa(os.Getuid())); owned < neededIDs {
			files = append(files, "/etc/"+kind)
			flags = append(flags, fmt.Sprintf("--add-%ss %d-%d", kind, free, free+neededIDs-1))
		}
	}
	if len(files) > 0 {
		return failed(fmt.Sprintf("%s lacks a range of %d ids in %s", name, neededIDs, strings.Join(files, " and ")),
			fmt.Sprintf("sudo usermod %s %s && podman system migrate", strings.Join(flags, " "), name))
	}
	return pass(fmt.Sprintf("%d ids or more for %s", neededIDs, name))
}

// switches are the kernel settings that forbid user namespaces when 0. The second exists on Debian and Arch.
var switches = []struct{ name, enabled string }{
	{"user.max_user_namespaces", "15000"},
	{"kernel.unprivileged_userns_clone", "1"},
}

func sysctl(name string) string { return read("/proc/sys/" + strings.ReplaceAll(name, ".", "/")) }

func (e *exam) namespaces() Finding {
	for _, s := range switches {
		if sysctl(s.name) == "0" && !e.tools.Root {
			return failed("user namespaces are switched off: "+s.name+" is 0",
				fmt.Sprintf("echo %s=%s | sudo tee /etc/sysctl.d/60-userns.conf && sudo sysctl --system",
					s.name, s.enabled))
		}
	}
	if e.failed["Podman"] || e.failed["subuid ranges"] {
		return skipped("needs Podman and subuid ranges")
	}
	var inside probe
	printed, err := e.runProbe()
	if err == nil {
		err = json.Unmarshal([]byte(printed), &inside)
	}
	if err == nil && inside.Namespaces != "" {
		err = errors.New(inside.Namespaces)
	}
	switch {
	// Ubuntu, from 24.04, allows them only to programs with a profile that says so. Its own Podman has one.
	case err != nil && sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1" &&
		e.tools.Podman != "/usr/bin/podman":
		return failed("AppArmor keeps "+e.tools.Podman+" from using a user namespace",
			"use the distribution's Podman, or copy /etc/apparmor.d/podman, "+
				"name this path in the copy, and load it with apparmor_parser -r")
	case err != nil:
		return failed("Podman cannot set up its namespaces: "+err.Error(),
			cmp.Or(
				recognize(err.Error()),
				"correct what it names, until this works: podman unshare unshare --net --mount true",
			))
	case inside.IDs < neededIDs:
		return failed("Podman's user namespace was made before your subuid ranges",
			"podman system migrate (it stops your running containers)")
	}
	e.inside = &inside
	return pass("Podman can use them")
}

func (e *exam) nftables() Finding {
	switch {
	case e.inside == nil:
		return skipped("needs Podman and its user namespace")
	case e.inside.Nftables != "":
		return failed("the kernel offers no nftables: "+e.inside.Nftables, loadNftables)
	}
	return pass("works in a new network namespace")
}

// probe is what Probe found. Its strings are errors.
type probe struct {
	IDs        uint64 `json:"ids"`
	Namespaces string `json:"namespaces"`
	Nftables   string `json:"nftables"`
}

// runProbe runs this program where a keeper would run, and returns what it prints.
func (e *exam) runProbe(args ...string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	argv := append(helper.Argv(self, ProbeMode), args...)
	if e.tools.Root {
		out, err := exec.CommandContext(e.ctx, self, argv[1:]...).Output()
		return string(out), err
	}
	return e.tools.Output(e.ctx, append([]string{"unshare"}, argv...)...)
}

// Probe tries what a keeper will do, and writes the results. It moves its thread to new namespaces for good.
func Probe(w io.Writer) error {
	var found probe
	for line := range strings.Lines(read("/proc/self/uid_map")) {
		var inner, outer, count uint64
		_, _ = fmt.Sscan(line, &inner, &outer, &count)
		found.IDs += count
	}
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNET | unix.CLONE_NEWNS); err != nil {
		found.Namespaces = os.NewSyscallError("unshare", err).Error()
	} else if err := askNftables(); err != nil {
		found.Nftables = err.Error()
	}
	return json.NewEncoder(w).Encode(found)
}

// askNftables asks for the number of the current rule set. One message is not worth linking the router's library.
func askNftables() error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_NETFILTER)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	request := struct {
		unix.NlMsghdr
		unix.Nfgenmsg
	}{NlMsghdr: unix.NlMsghdr{Type: unix.NFNL_SUBSYS_NFTABLES<<8 | unix.NFT_MSG_GETGEN, Flags: unix.NLM_F_REQUEST}}
	request.Len = uint32(binary.Size(request))
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return err
	}
	if _, err := unix.Write(fd, message); err != nil {
		return err
	}
	reply := make([]byte, os.Getpagesize())
	if _, err := unix.Read(fd, reply); err != nil {
		return err
	}
	var answer struct {
		unix.NlMsghdr
		Errno int32
	}
	if _, err := binary.Decode(reply, binary.NativeEndian, &answer); err != nil || answer.Type != unix.NLMSG_ERROR {
		return err
	}
	return syscall.Errno(-answer.Errno)
}
