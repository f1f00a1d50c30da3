package compose

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"lazaret/internal/plan"
)

const modeBits = 0o7777

// tmpfsOptions returns those of a volume in memory, as the key tmpfs writes them.
func (p *Project) tmpfsOptions(volume types.ServiceVolumeConfig) (string, error) {
	if volume.Type == types.VolumeTypeVolume {
		options, _, _, err := p.field("volumes", volume.Source, "driver_opts", "o")
		return options, err
	}
	if volume.Tmpfs == nil {
		return "", nil
	}
	options := fmt.Sprintf("size=%d", volume.Tmpfs.Size)
	if volume.Tmpfs.Mode != 0 {
		options += fmt.Sprintf(",mode=%o", volume.Tmpfs.Mode&modeBits)
	}
	return options, nil
}

// addTmpfs obeys size, mode, uid and gid. The other options only forbid something, or undo that.
func addTmpfs(out *plan.Service, target, text string) error {
	out.Fresh = append(out.Fresh, target)
	options := map[string]string{}
	for option := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(option, "=")
		options[name] = value
	}
	var size types.UnitBytes
	if written := options["size"]; written != "" && !strings.HasSuffix(written, "%") { // the sandbox's limit covers that
		if err := size.DecodeMapstructure(written); err != nil {
			return fmt.Errorf("tmpfs %s: %w", target, err)
		}
	}
	if size > 0 {
		out.Sizes = append(out.Sizes, plan.Size{Path: target, Bytes: int64(size)})
	}
	if options["mode"]+options["uid"]+options["gid"] == "" {
		return nil
	}
	return addOwned(out, plan.Owned{Path: target}, options["uid"], options["gid"], cmp.Or(options["mode"], "1777"))
}

func addOwnedFile(out *plan.Service, file types.FileReferenceConfig, text *string) error {
	mode := "444"
	if file.Mode != nil {
		mode = file.Mode.String()
	}
	return addOwned(out, plan.Owned{Path: file.Target, Text: text}, file.UID, file.GID, mode)
}

func addOwned(out *plan.Service, owned plan.Owned, uid, gid, mode string) error {
	user, badUser := strconv.ParseUint(cmp.Or(uid, "0"), 10, 31)
	group, badGroup := strconv.ParseUint(cmp.Or(gid, "0"), 10, 31)
	bits, badMode := strconv.ParseUint(mode, 8, 32)
	if errors.Join(badUser, badGroup, badMode) != nil {
		return fmt.Errorf("%s: uid and gid must be numbers, and mode an octal one", owned.Path)
	}
	owned.UID, owned.GID, owned.Mode = int(user), int(group), uint32(bits)&modeBits
	out.Owned = append(out.Owned, owned)
	return nil
}
