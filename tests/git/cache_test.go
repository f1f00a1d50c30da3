package git

import (
	"syscall"
	"testing"

	"lazaret/tests/lab"
)

// look has gVisor see every file, and that two are missing.
const look = "ls -lR . >/dev/null; cat a.txt; fails test -e new.txt; fails test -e given.txt\n"

func TestChangesFromOutsideShowInAWorkspaceThatWasLookedAt(t *testing.T) {
	bothModes(t, func(t *testing.T, d *dev) {
		d.Config(`profiles.shell.persistent_dirs = ["/root"]`) // so that something is cached in either mode
		d.host(history)
		d.start()
		if len(lab.Processes("runsc-sandbox", "file-access-mounts=exclusive", d.Runtime)) != 1 {
			t.Fatal("control: gVisor caches no mount")
		}
		d.exec(look)
		d.host("echo longer than one >a.txt; rm b.txt; echo new >new.txt; git add .; git commit -qm four")
		if d.mode.private() {
			d.verb("sync").Expect(0)
			d.exec("git merge -q main")
		}
		// This comes first, since cp writes through gVisor, which then reads the folder again.
		d.exec(`is "$(echo *.txt) $(stat -c %s a.txt)" "a.txt c.txt new.txt 16"`)
		d.Launch("cp", d.WriteFile("~/given.txt", "given\n"), d.name+":given.txt").Expect(0)
		d.exec(`is "$(cat *.txt | xargs)" "longer than one three given new"`)
		d.stop()
	})
}

func TestAKillLosesNoFinishedWrite(t *testing.T) {
	t.Parallel()
	d := newDev(t, private)
	d.Config(`profiles.shell.persistent_dirs = ["/root"]`)
	d.host(history)
	d.start()
	d.exec(`for dir in . /root; do
		echo written >$dir/closed; mv $dir/closed $dir/moved; chmod 700 $dir/moved; touch -d @1000 $dir/moved
		python3 -c '
import mmap, os, sys, time
held = os.open(sys.argv[1] + "/open", os.O_RDWR | os.O_CREAT)
os.write(held, b"------ and written")
mapped = mmap.mmap(held, 6)
mapped[:] = b"mapped"
if os.fork() == 0:
	time.sleep(1000)
os._exit(0)' $dir >/dev/null 2>&1
	done`)
	kernels := lab.Processes("runsc-sandbox", "file-access-mounts=exclusive", d.Runtime)
	if len(kernels) != 1 {
		t.Fatalf("want one gVisor that caches, got %v", kernels)
	}
	if err := syscall.Kill(kernels[0].PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	d.verb("wait")
	d.inside(`for dir in . /root; do
		is "$(cat $dir/moved $dir/open | xargs) $(stat -c '%a %Y' $dir/moved)" "written mapped and written 700 1000"
	done`)
}
