package persist

import (
	_ "embed"
	"fmt"
	"os"
	"strings"

	"lazaret/internal/plan"
)

// gVisor keeps file locks to itself, so dpkg's lock does not hold between two sandboxes that share its database.
// They take turns through a symlink in the layer instead. This guards against accidents, not against an attack.
const (
	dpkgDir      = "/var/lib/dpkg"
	turnPath     = dpkgDir + "/lock-lazaret"
	dpkgHookPath = "/etc/dpkg/dpkg.cfg.d/lazaret"
	turnProgram  = "dpkg-turn"
)

//go:embed turn.sh
var turnScript string

// aptScript waits before apt reads the database, which no hook of apt's own is early enough for.
const aptScript = `#!/bin/sh
for word; do
	case $word in
	install | reinstall | remove | purge | update | *upgrade | auto* | build-dep | satisfy | clean)
		` + plan.RunDir + "/" + turnProgram + ` $$
		break
		;;
	esac
done
real=/usr/local/bin/${0##*/}
[ -x "$real" ] || real=/usr/bin/${0##*/}
exec "$real" "$@"
`

// Turns holds the files that make a sandbox's package manager wait for the others.
type Turns struct {
	Programs map[string]string // by name under plan.RunDir
	Files    map[string]string // by path
}

func turnsFor(id, name string) Turns {
	return Turns{
		Programs: map[string]string{
			turnProgram:   strings.NewReplacer("@LOCK@", turnPath, "@SANDBOX@", id+" "+name).Replace(turnScript),
			"bin/apt":     aptScript,
			"bin/apt-get": aptScript,
		},
		Files: map[string]string{dpkgHookPath: fmt.Sprintf("pre-invoke=%s/%s $PPID\n", plan.RunDir, turnProgram)},
	}
}

// freeTurn ends the turn of a sandbox that is gone. It goes through the mount, since an overlay caches what it serves.
func (y *layer) freeTurn(running users) {
	_ = y.through(turnPath, func(root *os.Root, name string) error {
		turn, err := root.Readlink(name)
		if id, _, _ := strings.Cut(turn, " "); err == nil && !running.has(id) {
			err = root.Remove(name)
		}
		return err
	})
}
