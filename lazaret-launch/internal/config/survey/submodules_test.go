package survey

import (
	"os"
	"os/exec"
	"testing"
)

func TestOnlyMissingSubmodulesAreFetchedAndNoneIsMoved(t *testing.T) {
	cmd := exec.Command("sh", "-ec", `
		git config --global user.name Dev; git config --global user.email dev@example.com
		git config --global protocol.file.allow always
		git init -q lib; echo code >lib/code; git -C lib add .; git -C lib commit -qm first
		git init -q origin; cd origin
		for name in mine 'the other'; do git submodule -q add ../lib "$name"; done
		git commit -qm first; cd ..; git clone -q origin clone; cd clone
		git submodule -q update --init mine; git -C mine commit -q --allow-empty -m later
		`+initSubmodules+` >&2
		cat 'the other/code'; git -C mine log -1 --format=%s`)
	cmd.Dir, cmd.Stderr = t.TempDir(), t.Output()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + cmd.Dir}
	if found, err := cmd.Output(); err != nil || string(found) != "code\nlater\n" {
		t.Errorf("%q, %v", found, err)
	}
}
