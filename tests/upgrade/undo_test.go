package upgrade

import "testing"

func TestASaveOfTheSecondRelease(t *testing.T) {
	then, now := loginTo(t, secondRelease)
	now.Sh("echo draft >notes; echo K=made-up >.env; mkdir ignored; echo built >ignored/out")
	then.Inside("shell", "rm notes; echo junk | tee tracked junk").Expect(0)
	now.Launch("diff", "shell").Expect(0, "-draft", "+junk")
	now.Inside("shell", "test ! -s .env").Expect(0)
	now.Launch("undo", "shell").Expect(0, "junk, notes, tracked", "--to 1")
	now.Launch("undo", "shell", "--to", "1", "--yes").Expect(0, "restored 2 and deleted 1")
	if got := now.Sh("cat notes tracked .env ignored/out | xargs"); got != "draft first K=made-up built" {
		t.Error(got)
	}
}
