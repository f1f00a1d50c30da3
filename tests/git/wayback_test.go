package git

import (
	"fmt"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

func bothGits(t *testing.T, test func(t *testing.T, d *dev)) {
	t.Parallel()
	for _, name := range []string{"the machine's git", "a recent git"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDev(t, private)
			if name == "a recent git" {
				d.PrependPath(lab.NewGit)
			}
			test(t, d)
		})
	}
}

func TestDiffIsWhatMergeDoes(t *testing.T) {
	bothGits(t, func(t *testing.T, d *dev) {
		d.host(history + `echo check=off >auth.conf; seq 20 >lock.json; echo 'lock.json -merge' >.gitattributes
			git add .; git commit -qm auth; git switch -qc fix; echo check=on >auth.conf; git commit -qam fix
			git switch -q main; commit readme; git merge -q --no-ff fix -m merged`)
		d.inside(`m=$(git rev-parse HEAD); git switch -qc lock; sed -i s/^1$/agent/ lock.json; : >.gitattributes
			git commit -qam lock; git switch -q -; git reset -q --hard $m^1; echo typo >>a.txt; git add .
			git reset -q --hard $(git commit-tree -p $m^1 -p $m^2 -m "Fix a typo" $(git write-tree))`)
		d.verb("diff").Expect(0, "+typo", "-check=on\n+check=off")
		d.verb("merge").Expect(0, "(2 files)")
		d.host(`clean; is "$(git diff --name-only ORIG_HEAD | xargs)" "a.txt auth.conf"
			sed -i s/^20$/user/ lock.json; git commit -qam user`)
		d.verb("merge", "lock", "--yes").Expect(125, "conflict in:\n  lock.json", "sync "+d.name, "--task", "--name "+d.name)
		d.fsck()
	})
}

func TestARefusedMergeRunsNothing(t *testing.T) {
	t.Parallel()
	d := newDev(t, inPlace)
	d.host(history + `git config --global filter.nb.clean 'python3 -m json.tool'; git config --global filter.nb.smudge cat
		echo '{}' | tee n.json >edited.json; echo '*.txt text' >.gitattributes; git add .; git commit -qm n`)
	// edited.json ends up as neither the old nor the new blob, so only a conversion could tell whether it is either.
	d.inside(`echo '*.json filter=nb' >>.gitattributes; echo '[]' | tee n.json >edited.json; echo x >.envrc; echo more >>a.txt
		git add .; git commit -qm work; echo '[ ]' >edited.json; printf 'one\r\n' >a.txt; mkdir json; echo '*' >json/.gitignore
		echo 'open("` + d.Home + `/ran", "w")' >json/__init__.py`)
	d.verb("diff").Expect(0, "json/__init__.py")
	lacks(t, d.verb("merge").Expect(125, ".envrc", ".gitattributes"), "warning")
	d.expectNoMarker()
	// The inspecting sandbox has found that a.txt is the user's old one with other line ends, so it is written.
	d.verb("merge", "--yes").Expect(0)
	d.host("grep -q more a.txt")
	d.expectNoMarker()
	d.expectMarker("touch -d tomorrow n.json; git status")
}

func TestRiskyChangesAsk(t *testing.T) {
	t.Parallel()
	d := newDev(t, private)
	d.host(history + `echo '# settings' >lazaret.toml; mkdir -p conf/agent; echo '{}' >conf/agent/settings.json
		ln -s conf/agent .claude; git add .; git commit -qm more; lazaret-launch trust --yes 2>/dev/null`)
	risky := [][2]string{
		{"rm lazaret.toml", "lazaret.toml  (deleted"},
		{"mv lazaret.toml other.toml", "lazaret.toml  (deleted"},
		{"echo [] >.claude/settings.json", "conf/agent/settings.json  (reached through the symlink .claude"},
		{"echo '#' >.gitattributes", ".gitattributes  ("},
		{"mkdir .unheard-of; echo x >.unheard-of/mcp.json", ".unheard-of/mcp.json  ("},
		{"echo '#' >Rust-Toolchain.toml", "Rust-Toolchain.toml  ("},
		{"mkdir vendor; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),vendor", "vendor  (a new submodule"},
	}
	script := ""
	for i, change := range risky {
		script += fmt.Sprintf("git switch -qc c%d main; %s; git add -A; git commit -qm work\n", i, change[0])
	}
	d.inside(script + "git switch -q " + d.branch + "; echo more >>a.txt; echo '*.o' >>.gitignore; git commit -qam ordinary")
	for i, change := range risky {
		d.verb("merge", fmt.Sprint("c", i)).Expect(125, change[1], "--yes")
	}
	d.verb("merge").Expect(0, "merged 1 commit")
}

// signaller reads the trace of a merge in which each program is stopped as it starts. It signals the parent of the
// git number $AT among those that run while the index is locked. A wrapper on PATH would not do: a confined git is
// started directly.
const signaller = `while read -r pid event; do
	case $event in *"stopped by SIGSTOP"*) ;; *) continue ;; esac
	if [ -e .git/index.lock ] && [ "$(cat /proc/$pid/comm)" = git ]; then
		echo >>~/calls
		if [ "$(wc -l <~/calls)" = "$AT" ]; then kill -$SIGNAL $(sed -n 's/^PPid://p' /proc/$pid/status); fi
	fi
	kill -CONT $pid
done
`

func TestAMergeIsWhole(t *testing.T) {
	t.Parallel()
	d := newDev(t, private)
	d.SmallDisk(d.Project, 4)
	d.host(history + "git tag old")
	d.inside("echo new >a.txt; echo new >src/s.txt; git rm -qr docs; seq 90000 >filler; git add .; commit added")
	isOld := d.watch()
	for _, c := range []struct{ make, says, undo string }{
		{"touch .git/refs/heads/main.lock", "main.lock exists", "rm .git/refs/heads/main.lock"},
		{"touch .git/index.lock", "index.lock exists", "rm .git/index.lock"},
		{"chmod 555 src", "make the folder that holds it writable", "chmod 755 src"},
		{"cat /dev/zero >full 2>&- || truncate -s -100K full", "nothing was changed", "rm full"},
	} {
		d.host(c.make)
		d.verb("merge").Expect(125, c.says)
		d.host(c.undo)
		isOld()
	}

	d.WriteFile("~/signaller", signaller)
	for _, signal := range []string{"TERM", "KILL"} {
		outcomes := map[string]int{}
		for at := 1; ; at++ {
			output := d.host(fmt.Sprintf(`rm -f ~/calls; AT=%d SIGNAL=%s strace -f -o '|sh ~/signaller' -e trace=execve \
				-e inject=execve:signal=STOP lazaret-launch merge %s 2>&1 || true`, at, signal, d.name))
			if signal == "KILL" && !strings.Contains(output, "merged 1 commit") {
				d.Launch("ps").Expect(0, "was cut short")
			}
			outcomes[d.subject("HEAD")]++
			if d.subject("HEAD") == "added" {
				d.host(`clean; is "$(cat a.txt)" new; git reset -q --hard old`)
			}
			d.host(`clean; is "$(cat a.txt)" one; is "$(find .git -name '*.lock' -o -name '*.lazaret-*')" ""`)
			if strings.Count(d.ReadFile("~/calls"), "\n") < at {
				break
			}
		}
		if outcomes["three"] == 0 || outcomes["added"] < 2 {
			t.Errorf("SIG%s did not come both before and after the commit: %v", signal, outcomes)
		}
	}
	d.fsck()
}

func TestDiffOnATerminalAndIntoAClosedPipe(t *testing.T) {
	t.Parallel()
	d := newDev(t, private)
	d.host(history + `git config core.pager 'cat >~/paged; echo the pager ran'; git config color.diff.new blue`)
	d.inside("commit first; seq 100000 >draft")
	d.Terminal("lazaret-launch diff " + d.name).WaitFor("the pager ran")
	if paged := d.ReadFile("~/paged"); !strings.Contains(paged, "\x1b[34m+first") {
		t.Fatalf("not in the user's colour: %q", paged[:min(len(paged), 500)])
	}
	const nothingLeft = `is "$(find ~/.local -name 'review-*' -o -name '.pager-*')" ""`
	d.host(`{ lazaret-launch diff ` + d.name + ` 2>~/said || echo $? >~/status; } | head -n 1
		is "$(cat ~/said ~/status)" 141; ` + nothingLeft)
	// The reader has stopped reading, so the signal comes in the middle of a write.
	d.host(`mkfifo ~/fifo; lazaret-launch diff ` + d.name + ` >~/fifo & exec 3<~/fifo; read -r line <&3
		kill $!; wait $! || is $? 143; ` + nothingLeft)
}

func TestARenameThatOnlyChangesLetterCase(t *testing.T) {
	const rename = "rename() { git mv $1 between; git mv between $2; }\n"
	bothModes(t, func(t *testing.T, d *dev) {
		d.SmallExFAT("../stick")
		d = d.in(d.Mkdir("../stick/p"))
		d.host(`git init -q; mkdir Docs; echo 1 >Readme.md; echo 22 >Edited; echo 333 >Docs/a; git add .; git commit -qm one
		test -f README.MD`)
		d.inside(rename + `rename Readme.md README.md; git commit -qm file`)
		d.verb("merge").Expect(0, "merged 1 commit")
		d.host(`is "$(echo *)" "Docs Edited README.md"; clean`)
		d.inside(rename + `rename Docs docs; rename Edited edited; echo new >edited; git commit -qam more`)
		d.verb("merge").Expect(0, "merged 1 commit")
		d.host(`is "$(echo *)" "README.md docs edited"; is "$(cat README.md docs/a edited | xargs)" "1 333 new"; clean`)
	})
}
