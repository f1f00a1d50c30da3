package persist

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/lazaret-launch/internal/persist/layertree"
	"lazaret/policy/layers"
)

// DriverVariable lets the user insist on one kind of overlay.
const DriverVariable = "LAZARET_OVERLAY"

// Wish reads DriverVariable.
func Wish() (layers.Driver, error) {
	switch wish := layers.Driver(os.Getenv(DriverVariable)); wish {
	case layers.Auto, layers.Kernel, layers.Fuse:
		return wish, nil
	default:
		return "", fail.New(DriverVariable+" is "+escape.Quote(string(wish)), "set it to kernel or fuse, or unset it")
	}
}

// driver says what has the layer mounted, or had until a crash. It is layers.Auto for a layer at rest.
func (y *layer) driver() layers.Driver {
	if name, err := os.Readlink(y.record(driverSuffix)); err == nil {
		return layers.Driver(name)
	}
	if _, err := os.Lstat(y.record(daemonSuffix)); err == nil {
		return layers.Fuse
	}
	return layers.Auto
}

// mounted is false for a fuse-overlayfs that has died.
func (y *layer) mounted() bool {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, y.merged(), unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE|unix.STATX_MODE, &stat)
	return err == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

func (y *layer) outOfReach() error {
	return fail.New(y.merged()+" is mounted in a namespace that this launch cannot reach",
		"stop the profile's sandboxes from the login that started them, and end any process that still uses that path")
}

// join takes a share in the layer's mount, and says whether there was one to share. others are using it now.
func (y *layer) join(r Request, others users) (joined bool, err error) {
	driver, sameImage := y.driver(), y.imageID() == imageID(r.Image)
	if len(others) == 0 {
		// The last sandbox may not have unmounted yet. Taking over from it saves the wait for the disk.
		return driver == layers.Kernel && r.Driver != layers.Fuse && sameImage && y.mounted(), nil
	}
	if y.daemon, err = y.findDaemon(); err != nil {
		return false, err
	}
	if y.daemon == nil && (driver == layers.Fuse || driver == layers.Auto) {
		return false, nil // its daemon has died, and the others are ending
	}
	if !sameImage && !isHome(y.dir) {
		return false, fail.New(
			fmt.Sprintf("the image has changed, but %s still uses this profile's %s over the earlier one",
				others.list(), y.dir),
			"wait for that to end, or stop it: "+others.stopCommand())
	}
	return true, nil
}

// tryDrivers calls mount with each driver in turn, until one succeeds. image is the image's part of what lies below y.
// Whatever a conversion has done, fuse-overlayfs can still read the layer.
func (l *Lease) tryDrivers(y *layer, image layertree.Node, mount func(layers.Driver) error) (err error) {
	r := l.request
	ground := layers.Ground{Wish: r.Driver, NothingBelow: y.lower.IsEmpty()}
	if !ground.NothingBelow && r.Driver != layers.Fuse {
		err = l.profile.kernelObstacle(y, image, imageID(r.Image))
		ground.KernelCan = err == nil
	}
	for _, driver := range layers.Drivers(ground) {
		err = mount(driver)
		if err == nil || driver == layers.Fuse {
			return err
		}
	}
	return fail.Hint(fmt.Errorf("the kernel's overlay cannot keep %s: %w", y.dir, err), "unset "+DriverVariable)
}

// mountShared mounts y where every sandbox of the profile can have it. awaitUsable must follow.
func (l *Lease) mountShared(y *layer) error {
	return l.tryDrivers(y, y.lower, func(driver layers.Driver) error {
		if err := y.unmount(); err != nil { // of the driver that has just failed
			return err
		}
		if err := y.readyFor(driver, imageID(l.request.Image)); err != nil {
			return err
		}
		if driver != layers.Fuse {
			if err := os.Symlink(string(driver), y.record(driverSuffix)); err != nil {
				return err
			}
		}
		return y.start(driver, l.request.Detach)
	})
}

// readyFor leaves a layer at rest with marks that the driver reads. id identifies what lies below it.
func (y *layer) readyFor(driver layers.Driver, id string) error {
	if driver == layers.Fuse {
		return y.unmarkConverted()
	}
	return y.convert(id)
}

// start returns before fuse-overlayfs has mounted. detach may be nil; see [Request].
func (y *layer) start(driver layers.Driver, detach func(pid int) error) (err error) {
	switch driver {
	case layers.Fuse:
		y.daemon, err = y.startDaemon(detach)
		return err
	case layers.Plain:
		return os.NewSyscallError("mount", unix.Mount(y.changes(), y.merged(), "", unix.MS_BIND, ""))
	}
	return mountOverlay(y.mountName(), y.lower.Dirs, y.changes(), y.work(), y.merged())
}

func (y *layer) awaitUsable() error {
	if err := y.awaitMount(); err != nil {
		return err
	}
	return y.checkAccounts()
}

// unmount leaves the layer at rest, whatever had it mounted.
func (y *layer) unmount() error {
	switch y.driver() {
	case layers.Auto:
		return nil
	case layers.Fuse:
		return y.endDaemon()
	case layers.Plain:
		_ = unix.Unmount(y.merged(), unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) // not there after a reboot
	default:
		if err := y.endOverlay(); err != nil {
			return err
		}
		// The kernel dropped the mark; without it the layer is only looked through again.
		_ = y.markConverted(y.imageID())
	}
	y.dropTransient()
	return errors.Join(os.Remove(y.record(driverSuffix)), y.endDaemon())
}

func (y *layer) dropTransient() {
	for _, file := range transient {
		_ = y.with(file, (*os.Root).Remove)
	}
}
