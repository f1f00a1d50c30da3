package git

import (
	"errors"
	"os"
	"testing"
)

func TestWhatUndoCannotSaveCannotBeLost(t *testing.T) {
	t.Parallel()
	for _, overlay := range []string{"kernel", "fuse"} {
		t.Run(overlay, func(t *testing.T) {
			t.Parallel()
			d := newDev(t, inPlace)
			d.Setenv("LAZARET_OVERLAY", overlay)
			d.host(history + `printf 'big/\nsmall/\n' >>.git/info/exclude; mkdir -p big/in small; truncate -s 17M big/blob
				echo precious | tee big/in/x big/gone small/x; echo K=made-up >big/in/.env; truncate -s 101M huge`)
			before := d.Sh(hostFiles)

			result := d.inside(`is "$(cat big/in/x big/in/.env)" precious; echo more >>big/in/x; echo new >big/new
				rm big/gone small/x; exec 2>/dev/null; fails rm huge; fails sh -c 'echo >huge'; fails mv big other
				mv big/in big/moved || true; fails grep -r made-up big; git clean -qfd`)
			result.Expect(0, "stay its own: big", "huge  (over 100 MiB", "its own view of big", "cp "+d.name+":big ")
			d.verb("diff").Expect(0, "small/  (ignored", "small/x")
			d.verb("undo", "--yes").Expect(0, "restored 1")
			if after := d.Sh(hostFiles); after != before {
				t.Fatalf("gone:\n%snew:\n%s", without(before, after), without(after, before))
			}

			d.Launch("cp", d.name+":big", "../result").Expect(0)
			d.host(`cd ../result; is "$(cat new */x | xargs)" "new precious more"; test -e blob -a ! -e gone`)
			d.inside("test -e big/new -a ! -e big/gone")
			lacks(t, d.as("other", inPlace).inside("test ! -e big/new -a -e big/gone"), "its own view")
			d.verb("discard", "--purge", "--yes").Expect(0)
			d.host("rm big/in/.env")
			d.inside(`test ! -e big/new; rm -rf big; is "$(ls -A big)" ""`)
			d.host("test -e big/blob")
		})
	}
}

func TestWithoutAnOverlayWhatUndoCannotSaveIsReadOnly(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.host(history + `echo big/ >>.git/info/exclude; mkdir big; truncate -s 17M big/blob; echo precious >big/x`)
	d.Setenv("LAZARET_OVERLAY", "fuse")
	d.Config("profiles.shell.persistent_dirs = []")
	d.WriteFile("~/broken/fuse-overlayfs", "#!/bin/sh\nexit 1\n")
	d.host("chmod +x ~/broken/*")
	d.PrependPath("~/broken")
	d.inside(`is "$(cat big/x)" precious; echo edit >>a.txt; exec 2>/dev/null
		fails rm big/x; fails touch big/new; fails mv big other`).Expect(0, "/workspace/big is read-only, for want of an overlay")
	d.host(`is "$(cat big/x)" precious; grep -q edit a.txt`)
}

func TestAFileThatTheUserCannotReadIsNotLost(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	for _, name := range []string{"roots", ".env"} {
		d.giveToRoot(d.WriteFile(name, "made-up"))
	}
	d.inside("exec 2>/dev/null; fails rm -f roots; fails rm -f .env").Expect(0, "roots  (it cannot be read")
}

func (d *dev) giveToRoot(path string) {
	d.T.Helper()
	if err := errors.Join(os.Chown(path, 0, 0), os.Chmod(path, 0o600)); err != nil {
		d.T.Fatal(err)
	}
}
