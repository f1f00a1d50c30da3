package doctor

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	goruntime "runtime"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/persist"
	"lazaret/policy/layers"
)

// layers says which overlay keeps the persistent directories.
func (e *exam) layers() Finding {
	wish, err := persist.Wish()
	if err != nil {
		return failed(err.Error(), fail.HintOf(err))
	}
	if wish == layers.Fuse {
		return pass("fuse-overlayfs, as " + persist.DriverVariable + " asks")
	}
	switch obstacle := e.kernelObstacle(); {
	case obstacle == "":
		return pass("the kernel's overlay")
	case wish == layers.Kernel:
		return failed("the kernel's overlay does not work: "+obstacle, "unset "+persist.DriverVariable)
	default:
		return warn("fuse-overlayfs, which is slower. The kernel's overlay does not work: "+obstacle,
			"keep storage.data_root on ext4, XFS or Btrfs, and do not run Lazaret as root")
	}
}

func (e *exam) kernelObstacle() string {
	if e.tools.Root {
		return persist.ErrRoot.Error()
	}
	obstacle, err := e.runProbe(e.dataRoot)
	if err != nil {
		return err.Error()
	}
	return obstacle
}

// ProbeOverlay tries the kernel's overlay on the disk of dataRoot, which need not exist, and writes why it failed.
// It moves its thread to a new mount namespace for good.
func ProbeOverlay(w io.Writer, dataRoot string) error {
	for unix.Access(dataRoot, unix.F_OK) != nil && dataRoot != filepath.Dir(dataRoot) {
		dataRoot = filepath.Dir(dataRoot)
	}
	goruntime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return os.NewSyscallError("mount", err)
	}
	err := persist.TryKernel(dataRoot)
	if err != nil {
		_, err = fmt.Fprint(w, err)
	}
	return err
}
