// Package dirs finds Lazaret's own directories and binaries on the host.
package dirs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"lazaret/internal/fail"
)

// Dirs holds absolute paths. The keeper is given them, because in Podman's user namespace it looks like root.
type Dirs struct {
	Home   string `json:"home"`
	Config string `json:"config"` // config.toml
	Data   string `json:"data"`   // the default storage root
	State  string `json:"state"`  // trust records, remembered names, the audit log, teardown journals
	Cache  string `json:"cache"`  // anything that can be worked out again
	Run    string `json:"run"`    // one directory per live sandbox
	Bin    string `json:"bin"`    // the real directory of the running binary, where its siblings are
}

// Find works the paths out from the environment. It creates nothing.
func Find() (Dirs, error) {
	home := os.Getenv("HOME")
	if home == "" {
		if account, err := user.LookupId(strconv.Itoa(os.Getuid())); err == nil {
			home = account.HomeDir
		}
	}
	if !filepath.IsAbs(home) {
		return Dirs{}, fail.New("cannot find your home directory", "set HOME to an absolute path")
	}
	self, err := os.Executable()
	if err != nil {
		return Dirs{}, err
	}
	xdg := func(variable, fallback string) string {
		if dir := os.Getenv(variable); filepath.IsAbs(dir) {
			return filepath.Join(dir, "lazaret")
		}
		return filepath.Join(home, fallback, "lazaret")
	}
	return Dirs{
		Home:   filepath.Clean(home),
		Config: xdg("XDG_CONFIG_HOME", ".config"),
		Data:   xdg("XDG_DATA_HOME", ".local/share"),
		State:  xdg("XDG_STATE_HOME", ".local/state"),
		Cache:  xdg("XDG_CACHE_HOME", ".cache"),
		Run:    runDir(),
		Bin:    filepath.Dir(self),
	}, nil
}

// runDir passes over a runtime directory that is not ours, as after su or sudo.
func runDir() string {
	uid := strconv.Itoa(os.Getuid())
	for _, dir := range []string{os.Getenv("XDG_RUNTIME_DIR"), "/run/user/" + uid} {
		if info, err := os.Stat(dir); err == nil && filepath.IsAbs(dir) && info.IsDir() && ours(info) {
			return filepath.Join(dir, "lazaret")
		}
	}
	return "/tmp/lazaret-" + uid
}

func ours(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Getuid()
}

// MakePrivate creates dir if need be, and refuses one that another user made or can enter.
func MakePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fail.Hint(err, "make its parent writable, and check that the disk has room")
	}
	return CheckPrivate(dir)
}

// CheckPrivate refuses all but a directory that only the user can enter.
func CheckPrivate(dir string) error {
	info, err := os.Lstat(dir)
	switch {
	case err != nil:
		return err
	case !info.IsDir() || !ours(info):
		return fail.New(dir+" is not a directory of your own",
			"remove it, or point the setting that names it elsewhere")
	case info.Mode().Perm()&0o077 != 0:
		return fail.New(dir+" is open to other users", "run: chmod 700 "+dir)
	}
	return nil
}

// Binary returns the path of a sibling binary, such as lazaret-broker.
func (d Dirs) Binary(name string) (string, error) {
	path := filepath.Join(d.Bin, name)
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fail.New(fmt.Sprintf("%s is missing from %s", name, d.Bin),
			"install Lazaret again, and keep all of its programs in one directory")
	}
	return path, err
}

// AuditLog is the hash-chained record of requests and decisions.
func (d Dirs) AuditLog() string { return filepath.Join(d.State, "audit.jsonl") }

// Transactions holds a journal for each merge or undo that is under way.
func (d Dirs) Transactions() string { return filepath.Join(d.State, "transactions") }

// PendingScans holds a record for each sandbox whose exit scan is still to come, named by its id.
func (d Dirs) PendingScans() string { return filepath.Join(d.State, "trees") }

// Shelf holds a record for each sandbox that has been discarded.
func Shelf(stateDir string) string { return filepath.Join(stateDir, "discarded") }
