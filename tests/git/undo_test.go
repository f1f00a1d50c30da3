package git

import (
	"testing"
)

func TestUndo(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.Config("[profiles.shell]\nhide = [\"key.pem\"]\nreveal = [\".env\"]\nsandbox_dirs = [\"deps/own\"]\n")
	d.host(history + `echo key.pem >>.git/info/exclude; echo edit >>a.txt; echo draft >src/notes; echo K=1 >.env
		chmod 600 .env; ln -s a.txt link; echo hidden >key.pem; truncate -s 101M huge`)
	d.verb("undo").Expect(125, "nothing is saved for "+d.name)
	before := d.Sh(hostFiles)
	check := d.watch()

	quiet := d.inside("touch a.txt deps/own/x; fails ls "+d.Home+"/.local/share/lazaret/.undo").Expect(0, "huge  (over 100 MiB")
	lacks(t, quiet, "files changed")
	d.verb("diff").Expect(0, "no changes")

	d.start()
	d.exec(`git reset -q --hard; git clean -qfdx -e huge -e key.pem -e deps -e .vscode -e .idea; echo junk >junk
		mkdir -p closed/in; echo x >closed/in/x; chmod 0 closed/in/x closed/in closed; rm docs/d.txt; chmod 500 docs`)
	d.verb("undo", "--yes").Expect(125, "still working", "stop "+d.name)
	d.stop().Expect(0, "files changed", "lazaret-launch undo "+d.name)
	lacks(t, d.verb("diff").Expect(0, "-edit", "-K=1", "-draft", "+junk", "closed/in/x"), "huge", "hidden", "deps")

	d.verb("undo").Expect(125, "restore:", ".env", "delete:", "junk", "--yes")
	d.verb("undo", "../elsewhere").Expect(125, "not in the project")
	d.in(d.Path("src")).verb("undo", "notes", "--yes").Expect(0, "restored 1 and deleted 0")
	term := d.Terminal("lazaret-launch undo " + d.name)
	term.WaitFor("Undo? [y/N]")
	term.Enter("y")
	term.WaitFor("to take this back")
	if after := d.Sh(hostFiles); after != before {
		t.Fatalf("gone:\n%snew:\n%s", without(before, after), without(after, before))
	}
	d.verb("diff").Expect(0, "no changes")
	d.verb("undo", "--yes").Expect(0, "before the undo")
	d.host(`test -e junk -a ! -e .env; is "$(stat -c %a closed docs | xargs)" "0 500"`)
	d.verb("undo", "--list").Expect(0, "at the launch of", "before the undo of")
	check()
}

func TestUndoInAFolderThatIsNoRepository(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.host("mkdir d; echo mine >d/file")
	d.inside("rm -r d; echo junk >junk").Expect(0, "files changed", "lazaret-launch undo "+d.name)
	d.host("mv ../project ../moved")
	d = d.in(d.Dir + "/moved")
	d.verb("diff").Expect(0, "-mine", "+junk")
	d.verb("undo", "--yes").Expect(0)
	d.host(`is "$(ls -A; cat d/file)" "d
mine"`)
	d.inside("git init -q; rm d/file")
	d.verb("diff").Expect(0, "-mine", ".git  (a new git repository")
	d.verb("undo", "--yes").Expect(0, ".git  (new, and not deleted")
	d.host("grep -q mine d/file")
	d.verb("undo", "--forget", "--yes").Expect(0)
	d.host(`is "$(find ~/.local/share/lazaret/.undo -type f)" ""`)
}
