package runtime

import (
	"slices"
	"testing"

	"lazaret/internal/plan"
)

func TestOnlyMountsOfOneSandboxAreCached(t *testing.T) {
	own := plan.Mount{Source: "/stage/1", Target: "/root", Alone: true}
	project := plan.Mount{Source: "/stage/2", Target: "/workspace"}
	again := plan.Mount{Source: "/stage/2", Target: "/again"}
	const exclusive, hint = "file-access-mounts=exclusive", "--annotation=dev.gvisor.spec.mount.m0."
	shared := []string{hint + "source=/stage/2", hint + "type=bind", hint + "share=shared"}
	for name, c := range map[string]struct {
		spec         GuestSpec
		descriptors  uint64
		runsc, hints []string
	}{
		"few descriptors": {
			GuestSpec{Mounts: []plan.Mount{own, project, again, {Target: "/masked"}}}, 20_000,
			[]string{exclusive, "dcache=8000"}, shared,
		},
		"many descriptors": {
			GuestSpec{Mounts: []plan.Mount{own}}, 524_288, []string{exclusive, "dcache=16000"}, nil,
		},
		"shared layers": {
			GuestSpec{Mounts: []plan.Mount{own, project}, SharesLayers: true}, 20_000, []string{exclusive}, shared,
		},
		"nothing of its own":     {GuestSpec{Mounts: []plan.Mount{project}}, 20_000, nil, nil},
		"a path that hints lose": {GuestSpec{Mounts: []plan.Mount{own, {Source: "/a,b"}}}, 20_000, nil, nil},
	} {
		runsc, hints := cacheFlags(c.spec, c.descriptors)
		if !slices.Equal(runsc, c.runsc) || !slices.Equal(hints, c.hints) {
			t.Errorf("%s: %q %q", name, runsc, hints)
		}
	}
}
