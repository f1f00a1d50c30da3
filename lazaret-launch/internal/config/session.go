package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/symlinks"
	"lazaret/policy/subpath"
)

// checkSession refuses a project, such as /tmp, that holds a socket of the user's session. Through a display or a
// terminal multiplexer the sandbox could type, also into the approver.
func checkSession(h Host) error {
	env := func(name string) string { value, _ := h.LookupEnv(name); return value }
	tmux, _, _ := strings.Cut(env("TMUX"), ",")
	for _, socket := range []struct{ owner, path string }{
		{"tmux", tmux},
		{"tmux", fmt.Sprintf("%s/tmux-%d", cmp.Or(env("TMUX_TMPDIR"), "/tmp"), os.Getuid())},
		{"your SSH agent", env("SSH_AUTH_SOCK")},
		{"your display", "/tmp/.X11-unix"},
	} {
		if !filepath.IsAbs(socket.path) {
			continue
		}
		if r := symlinks.Follow(socket.path); r.Err == nil && subpath.Within(r.End, h.Project.Root) {
			return fail.New(
				fmt.Sprintf("mounting the project %s would let the sandbox connect to %s (%s)",
					h.Project.Root, socket.owner, r.End),
				"launch in a directory of the project's own")
		}
	}
	return nil
}
