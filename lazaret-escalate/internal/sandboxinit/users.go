package sandboxinit

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"lazaret/internal/plan"
)

// account is who runs a command.
type account struct {
	syscall.Credential
	home string
}

// findAccount reads USER or USER:GROUP as Docker does: each is a name of the image's, or any number.
func findAccount(text string, further []string) (account, error) {
	// Where the image has no account for root, os/user would take $USER for root's name.
	if value, isSet := os.LookupEnv("USER"); isSet && os.Unsetenv("USER") == nil {
		defer func() { _ = os.Setenv("USER", value) }()
	}
	name, group, hasGroup := strings.Cut(text, ":")
	if name == "" || name == "root" { // an image may have no accounts
		name = "0"
	}
	found, err := user.Lookup(name)
	if err != nil {
		found, err = user.LookupId(name)
	}
	var others []string
	if err != nil {
		found = &user.User{Uid: name, Gid: "0"}
	} else if !hasGroup {
		others, _ = found.GroupIds() // an image may have no /etc/group
	}
	for _, group := range further {
		others = append(others, groupID(group))
	}
	var ids []uint32
	for _, digits := range append([]string{found.Uid, cmp.Or(groupID(group), found.Gid)}, others...) {
		id, err := strconv.ParseUint(digits, 10, 32)
		if err != nil {
			return account{}, fmt.Errorf("the image has no user or group %q", digits)
		}
		ids = append(ids, uint32(id))
	}
	return account{syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}, cmp.Or(found.HomeDir, "/")}, nil
}

// groupID returns a group that the image does not name as it is.
func groupID(group string) string {
	if named, err := user.LookupGroup(group); err == nil {
		return named.Gid
	} else if group == "root" {
		return "0"
	}
	return group
}

// prepareOwned gives each path its content, owner and mode.
func prepareOwned(all []plan.Owned) error {
	var errs []error
	for _, owned := range all {
		if owned.Text != nil {
			errs = append(errs, os.MkdirAll(filepath.Dir(owned.Path), 0o755),
				os.WriteFile(owned.Path, []byte(*owned.Text), 0o600))
		}
		errs = append(errs, os.Chown(owned.Path, owned.UID, owned.GID), unix.Chmod(owned.Path, owned.Mode))
	}
	return errors.Join(errs...)
}
