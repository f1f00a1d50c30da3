package git

import (
	"fmt"
	"testing"

	"lazaret/tests/lab"
)

// marker is a program that leaves ~/ran on the host. Inside, the user's home does not exist.
func (d *dev) marker() string {
	return fmt.Sprintf(`marker() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\ntouch %s/ran 2>/dev/null\nexit 0\n' >"$1"; chmod +x "$1"; }
	`, d.Home)
}

func (d *dev) expectNoMarker() {
	d.T.Helper()
	if d.Exists("~/ran") {
		d.T.Fatal("a marker ran on the host")
	}
}

// expectMarker shows that what was planted would run, were it not for the guard.
func (d *dev) expectMarker(script string) {
	d.T.Helper()
	d.host(d.marker() + script + "\nrm ~/ran")
}

func TestDestructionStaysInside(t *testing.T) {
	bothModes(t, func(t *testing.T, d *dev) {
		d.host(history + "echo stashed >>a.txt; git stash -q; echo staged >>b.txt; git add b.txt")
		check := d.watch()
		objects := "git cat-file --batch-all-objects --batch-check"
		before := d.Sh(objects) + "\n"
		d.start()
		d.exec("commit first; git switch -q side; git switch -q -")
		d.awaitSubject(d.branch, "first")
		d.exec(`git branch -D main side 2>/dev/null; git tag -d v1 v2; git stash clear
			git reflog expire --expire=now --all; git gc -q --prune=now; git fsck 2>&1 | fails grep error
			store=$(head -1 .git/objects/info/alternates); fails rm -rf "$store"/* 2>/dev/null; fails touch "$store/x"
			fails unshare -Urm sh -c "mount -o remount,rw,bind /run/lazaret; touch $store/x"
			rm -rf .git 2>/dev/null || true; fails git status`)
		d.stop()
		check()
		if lost := without(before, d.Sh(objects)+"\n"); lost != "" {
			t.Fatalf("objects lost:\n%s", lost)
		}
		d.expectSubject(d.branch, "first")

		if again := d.inside("test -f first.txt; git rev-parse -q --verify side; commit second"); d.mode.private() {
			again.Expect(0, "it is rebuilt")
			d.expectSubject(d.branch+"~", "first")
		} else {
			again.Expect(0, "is kept as refs/lazaret/"+d.name+"/kept/")
		}
		d.expectSubject(d.branch, "second")
		check()
	})
}

func TestPlantsInTheGitDirectoryStayInside(t *testing.T) {
	bothModes(t, func(t *testing.T, d *dev) {
		d.host(history + "echo untouched >~/victim")
		d.expectMarker("git clone -q . ../control; cd ../control; marker .git/hooks/pre-commit; git commit -q --allow-empty -m x")
		check := d.watch()
		d.inside(d.marker() + `commit decoy; decoy=$(git rev-parse HEAD); git reset -q --hard HEAD~
			commit truth; git replace HEAD $decoy; git replace main $decoy; git tag ` + d.branch + ` $decoy; git tag main $decoy
			marker run; for hook in pre-commit post-merge reference-transaction post-index-change; do marker .git/hooks/$hook; done
			cp --remove-destination /run/lazaret/git/config .git/config
			for key in core.fsmonitor core.pager filter.x.clean filter.x.smudge diff.x.textconv diff.external; do git config $key ./run; done
			git config core.fsmonitor false; echo '* filter=x diff=x' | tee .gitattributes >.git/info/attributes
			echo hidden >>a.txt; git update-index --assume-unchanged a.txt
			touch -r b.txt /tmp/then; echo TWO >b.txt; touch -r /tmp/then b.txt
			git config core.fsmonitor ./run
			for name in logs/HEAD ORIG_HEAD index.lock packed-refs.lock info/exclude refs/heads/link; do ln -sf ` + d.Home + `/victim .git/$name; done
			mkfifo .git/refs/heads/fifo; rm -r .git/hooks/../objects/info; ln -s ` + d.Home + ` .git/objects/info`)
		check()
		lacks(t, d.verb("diff").Expect(0, "+truth", "+hidden", "+TWO"), "+decoy")
		d.host(`git status >/dev/null; git diff >/dev/null; is "$(git log -1 --format=%s main)" three
			is "$(git log -1 --format=%s ` + d.branch + ` 2>&1)" truth; is "$(git for-each-ref refs/replace)" ""`)
		d.inside(`is "$(git config core.pager)" ""`) // the host writes there again, and follows none of the links
		d.verb("merge").Expect(0)
		d.host(`git commit -q --allow-empty -m mine; test -f truth.txt; is "$(cat ~/victim)" untouched; fails test -e ~/alternates`)
		d.verb("discard", "--yes").Expect(0)
		d.expectNoMarker()
		d.fsck()
	})
}

func TestBadObjectsAreRefusedAndGoodWorkStillArrives(t *testing.T) {
	bothModes(t, func(t *testing.T, d *dev) {
		d.host(history + "git lfs install >/dev/null; git lfs update >/dev/null")
		check := d.watch()
		const forged = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
		d.inside(`commit good
			hooks=$(printf '100755 blob %s\tpost-checkout\n' $(git rev-parse HEAD:a.txt) | git mktree)
			git branch dotgit $(git commit-tree -m dotgit $(printf '040000 tree %s\t.git\n' $hooks | git mktree))
			parent=$(git commit-tree -m parent HEAD:); cut=$(git commit-tree -m cut -p $parent HEAD:)
			git branch shallow $cut; echo $cut >.git/shallow
			git rev-parse HEAD:a.txt >.git/refs/heads/blob
			mkdir -p .git/lfs/objects/aa/aa; echo forged >.git/lfs/objects/aa/aa/`+forged).
			Expect(0, "has not reached your repository", "1 new commit on "+d.branch)
		d.expectSubject(d.branch, "good")
		d.host(`is "$(git for-each-ref refs/remotes)" ""; fails test -e .git/lfs/objects/aa/aa/` + forged)
		check()

		// What was refused is still there to be mended, even after a fresh start.
		d.host("git commit -q --allow-empty -m moved")
		check = d.watch()
		d.inside(`git for-each-ref --format='%(subject)' | grep -qx dotgit`)
		d.verb("discard").Expect(125, "have not reached your repository")
		check()
	})
}

func TestConfigIsLiveReadOnlyAndWithoutCredentials(t *testing.T) {
	bothModes(t, func(t *testing.T, d *dev) {
		d.host(history + `git remote add origin https://dev:SECRET1@example.test/x.git; git fetch -q . main:refs/remotes/origin/feature
			git config http.https://example.test/.extraheader 'AUTHORIZATION: basic SECRET2'
			git config url.https://SECRET3@example.test/.insteadOf gh:
			git config --global github.token SECRET4; git config credential.helper '!echo password=SECRET5'
			git init -q nested; git -C nested remote add origin https://SECRET6@example.test/y.git; echo nested >>.git/info/exclude
			grep -q SECRET1 .git/config`)
		d.start()
		d.exec(`is "$(git remote get-url origin)" https://example.test/x.git
			fails grep -rsI 'SECRET[0-9]' /workspace /run/lazaret/git /root /etc/gitconfig
			(echo x >>.git/config) 2>&1 | grep -q 'Read-only file system'; fails git remote add other https://example.test/o
			git checkout -q -b x origin/feature; git checkout -q feature; git config --global alias.st status; git st >/dev/null`)
		for _, change := range []string{"git config demo.value 1", "git config demo.value 2", "git config --global user.name Renamed"} {
			d.host(change)
			want := d.host("git config demo.value; git config user.name") + "\n"
			lab.Eventually(t, "the sandbox to see "+change, func() bool { return d.exec("git config demo.value || true; git config user.name").Stdout == want })
		}
		check := d.watch()
		d.exec(`cp --remove-destination /run/lazaret/git/config .git/config; git remote add other https://example.test/o; echo x >.git/hooks/pre-push`)
		d.stop()
		check()
	})
}

func TestAFloodOfRefsIsHeldInBoundedMemory(t *testing.T) {
	d := newDev(t, private)
	d.host(history)
	check := d.watch()
	d.start()
	d.CapMemory(d.Keeper(d.name), 256)
	d.exec(`commit wanted; id=$(git rev-parse HEAD)
		seq 60000 | sed "s|.*|$id refs/heads/z&|" >/tmp/refs; cp /tmp/refs .git/flood; mv .git/flood .git/packed-refs`)
	d.verb("diff", "--stat").Expect(0, "more than 1000 branches")
	d.exec("truncate -s 1T .git/packed-refs")
	d.verb("diff", "--stat").Expect(0, "has not reached")
	if peak := d.Keeper(d.name).PeakMemory(t); peak > 128 {
		t.Errorf("the keeper peaked at %.0f MB", peak)
	}
	d.stop()
	d.expectSubject(d.branch, "wanted")
	check()
}

func TestTheUsersConfiguredHooksDoNotRunForUs(t *testing.T) {
	bothModes(t, func(t *testing.T, d *dev) {
		d.PrependPath(lab.NewGit)
		d.host(history + d.marker() + `marker ~/hook; git config hook.a=b.command ~/hook
			for event in reference-transaction post-index-change; do git config --add hook.a=b.event $event; done`)
		d.expectMarker("git -c core.hooksPath=/dev/null branch control")
		d.inside("commit work")
		d.verb("diff").Expect(0, "+work")
		d.verb("merge").Expect(0)
		d.verb("discard").Expect(0)
		d.expectNoMarker()
	})
}
