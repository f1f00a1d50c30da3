package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/runtime/limits"
)

func (*exam) kernel() Finding {
	name := read("/proc/sys/kernel/osrelease")
	// Asked directly, since enterprise kernels carry the call under an older number.
	if errors.Is(unix.MountSetattr(-1, "", 0, &unix.MountAttr{}), unix.ENOSYS) {
		return failed(fmt.Sprintf("Linux %s cannot make a tree of mounts read-only", name),
			fmt.Sprintf("boot Linux %v or later", oldestKernel))
	}
	return pass("Linux " + name)
}

func device(path, module string) Finding {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	switch {
	case err == nil:
		_ = f.Close()
		return pass("can be opened")
	case errors.Is(err, unix.EACCES):
		return failed("you may not open "+path, "sudo chmod 666 "+path)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENODEV), errors.Is(err, unix.ENXIO):
		return failed("this machine has no "+path,
			"sudo modprobe "+module+" (in a container, start it with --device "+path+")")
	}
	return failed(err.Error(), "in a container, start it with --device "+path)
}

func (e *exam) storage() Finding {
	if e.failed["user namespaces"] {
		return skipped("needs Podman and its user namespace")
	}
	driver, err := e.tools.Output(e.ctx, "info", "--format", "{{.Store.GraphDriverName}}")
	switch {
	case err != nil:
		return failed("Podman cannot open its storage: "+err.Error(),
			cmp.Or(recognize(err.Error()), "correct what it names, until this works: podman info"))
	case driver != "vfs":
		return pass(driver)
	}
	conf := filepath.Join(e.dirs.Config, "../containers/storage.conf")
	if e.tools.Root {
		conf = "/etc/containers/storage.conf"
	}
	return warn("vfs copies a whole image at every launch",
		fmt.Sprintf("podman system reset (it deletes your images and containers), then:\n"+
			"mkdir -p %s && printf '[storage]\\ndriver = \"overlay\"\\n' > %s",
			filepath.Dir(conf), conf))
}

func (*exam) landlock() Finding {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	const without = "seccomp alone confines Lazaret's helpers and git"
	switch errno {
	case 0:
		return pass(fmt.Sprint("ABI ", abi))
	case unix.EOPNOTSUPP:
		return warn("switched off, so "+without, "add landlock to the kernel's lsm= boot parameter")
	}
	return warn("not in this kernel, so "+without, "boot Linux 5.13 or later, built with CONFIG_SECURITY_LANDLOCK")
}

// cgroups cannot fail: without them a launch skips the default limits.
func (e *exam) cgroups() Finding {
	detail, err := limits.Check()
	if err != nil {
		return warn(err.Error()+", so limits on memory, cpus or processes cannot be enforced\n"+
			"the default limits are skipped, and a launch that asks for one is refused", fail.HintOf(err))
	}
	// systemd removes the runtime directory when the user's last login ends, unless they linger.
	if !e.tools.Root && !exists("/var/lib/systemd/linger/"+userName()) {
		detail += "\nto keep detached sandboxes after logging out of a desktop: " +
			"sudo loginctl enable-linger " + userName()
	}
	return pass("v2 with systemd; " + detail)
}

func (*exam) selinux() Finding {
	if read("/sys/fs/selinux/enforce") != "1" {
		return pass("not enforcing")
	}
	return warn("enforcing; runsc refuses a label, so SELinux does not confine the sandbox",
		"if a launch is denied, see why with: sudo ausearch -m avc -ts recent")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// userName falls back on the number, which /etc/subuid also takes.
func userName() string {
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return strconv.Itoa(os.Getuid())
}
