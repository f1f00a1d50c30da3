package runtime

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/podman"
)

func TestNoLimitExceedsWhatPodmanKeeps(t *testing.T) {
	for _, c := range []struct {
		hard    uint64
		ceiling string
		want    uint64
	}{
		{96345, "32768\n", 32768},
		{30000, "32768\n", 30000},
		{unix.RLIM_INFINITY, "4194304\n", podmanCeiling},
		{1073741816, "1073741816\n", podmanCeiling},
		{4096, "", 4096},
	} {
		if got := settable(c.hard, c.ceiling); got != c.want {
			t.Errorf("%+v: %d", c, got)
		}
	}
	if len(Tools{}.Ulimits()) != 0 || len(Tools{Tools: podman.Tools{Root: true}}.Ulimits()) != 2 {
		t.Error("limits are for root, and for root alone")
	}
}

func TestNoContainerGetsTheHostsNetworkOrEnvironment(t *testing.T) {
	tools := Tools{Tools: podman.Tools{Runsc: "/runsc", Runc: "/runc"}}
	c := container{sandboxID: "id", name: "name", netns: "/stage/netns"}
	for program, flags := range map[string][]string{
		"/runsc": tools.guestFlags(c, GuestSpec{Image: "image"}, guestFiles{}),
		"/runc":  tools.routerFlags(c, "image"),
	} {
		line := strings.Join(flags, " ")
		for _, want := range []string{
			"--runtime " + program, "--network ns:/stage/netns", "--env-host=false", "--http-proxy=false", "--cap-drop=all",
			"--default-mounts-file=/dev/null", "--image-volume=ignore",
		} {
			if !strings.Contains(line, want) {
				t.Errorf("%s lacks %s", line, want)
			}
		}
		if program == "/runsc" && strings.Contains(line, "NET_ADMIN") {
			t.Errorf("a sandbox could change its routes: %s", line)
		}
	}
}

func TestAPathCannotAddAMountOption(t *testing.T) {
	got := mountFlags([]plan.Mount{{Source: "/stage/1", Target: `/a,src=/"b`, ReadOnly: true}, {Target: "/masked"}})
	want := []string{
		"--mount", `type=bind,src=/stage/1,"dst=/a,src=/""b",ro=true`,
		"--mount", "type=tmpfs,notmpcopyup,tmpfs-mode=755,dst=/masked",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
