package runtime

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"lazaret/internal/plan"
)

// cacheFlags lets gVisor cache the mounts that are the container's alone. It still writes through to the host.
//
// The hint that caches one mount also throws its writes away. So all are cached, but for those with the hint "shared".
func cacheFlags(spec GuestSpec, descriptors uint64) (runsc, hints []string) {
	isAlone := func(m plan.Mount) bool { return m.Alone }
	// Podman 4 splits an annotation at these, and Podman 5 takes no quotes.
	cannotBeNamed := func(m plan.Mount) bool { return strings.ContainsAny(m.Source, ",\"\n") }
	if !slices.ContainsFunc(spec.Mounts, isAlone) || slices.ContainsFunc(spec.Mounts, cannotBeNamed) {
		return nil, nil
	}
	runsc = []string{"file-access-mounts=exclusive"}
	if !spec.SharesLayers {
		// A cached file takes up to two descriptors, and a fifth of them are left for the rest.
		runsc = append(runsc, fmt.Sprint("dcache=", min(descriptors/5*2, mostCachedFiles)))
	}
	var shared []string
	for _, m := range spec.Mounts {
		if m.Source != "" && !m.Alone {
			shared = append(shared, m.Source)
		}
	}
	slices.Sort(shared)
	for i, source := range slices.Compact(shared) { // runsc refuses two hints for one source
		hints = append(hints, mountHint(fmt.Sprint("m", i), source, "bind", "shared")...)
	}
	return runsc, hints
}

// descriptorLimit is how many files gVisor may hold open on the host.
func descriptorLimit() uint64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it fails only for an unknown resource
	return limit.Max
}
