package runtime

import (
	"encoding/csv"
	"strconv"
	"strings"

	"lazaret/internal/plan"
)

func mountFlags(mounts []plan.Mount) []string {
	var flags []string
	for _, m := range mounts {
		fields := []string{"type=bind", "src=" + m.Source, "dst=" + m.Target}
		if m.Source == "" {
			mode := "tmpfs-mode=755"
			if m.ForAll {
				mode = "tmpfs-mode=1777"
			}
			fields = []string{"type=tmpfs", "notmpcopyup", mode, "dst=" + m.Target}
		}
		if m.Size > 0 {
			fields = append(fields, "tmpfs-size="+strconv.FormatInt(m.Size, 10))
		}
		if m.ReadOnly {
			fields = append(fields, "ro=true")
		}
		flags = append(flags, "--mount", csvRecord(fields))
	}
	return flags
}

// mountHint tells gVisor how to treat the mount of source. name only keeps one hint apart from the others.
func mountHint(name, source, kind, share string) []string {
	fields := []string{"source=" + source, "type=" + kind, "share=" + share}
	return prefixed("--annotation=dev.gvisor.spec.mount."+name+".", fields)
}

// csvRecord quotes as Podman's --mount expects.
func csvRecord(fields []string) string {
	var record strings.Builder
	_ = csv.NewWriter(&record).WriteAll([][]string{fields}) // a Builder never fails
	return strings.TrimSuffix(record.String(), "\n")
}
