package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/journal/keepers"
	"lazaret/lazaret-launch/internal/podman/runsc"
)

const trialProfile = "lazaret-doctor"

// trial starts a real sandbox, with its router, broker and a persistent directory, as a user's launch would.
// All of its files are temporary.
func (e *exam) trial() Finding {
	if len(e.failed) > 0 {
		return skipped("needs all of the above")
	}
	top, err := os.MkdirTemp("", "lazaret-doctor-")
	if err != nil {
		return failed(err.Error(), "set TMPDIR to a directory that you can write")
	}
	defer os.RemoveAll(top)
	config := fmt.Sprintf("[storage]\ndata_root = %q\n[profiles.%s]\nimage = 'host'\npersistent_dirs = ['/root']\n",
		top+"/data", trialProfile)
	launcher, err := e.dirs.Binary(cli.Program)
	err = errors.Join(err, os.Mkdir(top+"/project", 0o700), os.WriteFile(top+"/config.toml", []byte(config), 0o600))
	if err != nil {
		return failed(err.Error(), "set TMPDIR to a directory that has room")
	}
	cmd := exec.CommandContext(e.ctx, launcher, "run", trialProfile, "--no-project-config",
		"--config", top+"/config.toml", "--", "sh", "-c", "echo > /root/written && dmesg")
	cmd.Dir, cmd.Env = top+"/project", append(os.Environ(), "XDG_STATE_HOME="+top+"/state", "LAZARET_TRACE=")
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	var said strings.Builder
	cmd.Stderr, cmd.WaitDelay = &said, checkLimit
	start := time.Now()
	out, err := cmd.Output()
	took := time.Since(start)
	own := e.dirs
	own.State = filepath.Join(top, "state/lazaret")
	keepers.AwaitTeardowns(own)
	if err != nil {
		text := strings.ReplaceAll(said.String(), "lazaret-launch: ", "")
		if _, rest, found := strings.Cut(text, "error: "); found {
			text = rest
		}
		cause, hint, _ := strings.Cut(text, "\nhint: ")
		if hint = strings.TrimSpace(hint); hint == askDoctor {
			hint = "no check explains it; to see how far a launch gets, run: " +
				"LAZARET_TRACE=1 lazaret-launch shell -- true"
		}
		return failed(cmp.Or(cause, err.Error()), hint)
	}
	if !strings.Contains(string(out), "gVisor") {
		return failed("the sandbox started, but its kernel is not gVisor", runsc.Get)
	}
	return pass(fmt.Sprintf("ran a command under gVisor in %.1f s", took.Seconds()))
}
