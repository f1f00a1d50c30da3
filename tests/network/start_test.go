package network

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"lazaret/tests/lab"
)

func routerImages(u *lab.User) []string {
	return strings.Fields(u.Must("podman", "images", "--quiet", "--noheading", "localhost/lazaret-router"))
}

// ownBinaries gives the user a copy of the suite, whose router then has no image yet.
func ownBinaries(u *lab.User) {
	u.Sh("mkdir -p ~/bin && cp " + lab.Bin + "/lazaret-* ~/bin/")
	u.PrependPath(u.Path("~/bin"))
}

func TestTheImageIsMadeOnceAndOldOnesGo(t *testing.T) {
	lab.World.HTTP(t, ":80", lab.Text("hello"))
	lab.Each(t, func(t *testing.T, u *lab.User) {
		configure(u)
		ownBinaries(u)
		u.Sh(`mkdir ~/old && for i in 1 2 3 4; do echo $i > ~/old/file; tar -C ~/old -c file | podman import -q - localhost/lazaret-router:old$i; done`)
		before := routerImages(u)
		var launches []*lab.Process
		for range 5 {
			launches = append(launches, u.Start("lazaret-launch", "net", "--", "curl", "-sS", lab.Internet))
		}
		for _, launch := range launches {
			launch.Wait().Expect(0, "hello")
		}
		u.NothingLeft()
		after, made := routerImages(u), 0
		for _, image := range after {
			if !strings.Contains(fmt.Sprint(before), image) {
				made++
			}
		}
		if len(after) != 3 || made != 1 {
			t.Errorf("the images were %v, and are %v", before, after)
		}
		if dangling := u.Must("podman", "images", "--quiet", "--filter=dangling=true"); dangling != "" {
			t.Errorf("an image was made twice: %s", dangling)
		}
	})
}

func TestALaunchWithoutItsNetworkRunsNothing(t *testing.T) {
	lab.World.HTTP(t, ":80", lab.Text("hello"))
	u := lab.New(t, lab.Podman4)
	configure(u)
	ownBinaries(u)
	// A link beside Podman is preferred, so a Podman of the user's own brings its own links.
	broken := func(name string) {
		u.WriteFile("~/bin/"+name, "#!/bin/sh\necho "+name+" is out of order >&2\nexit 1\n")
	}
	u.Sh(`ln -s "$(command -v podman)" ~/bin/podman`)
	pasta := lab.Cache + "/podman5/bin/pasta"

	broken("slirp4netns")
	u.Sh("ln -s " + pasta + " ~/bin/pasta")
	u.Inside("net", curl+lab.Internet).Expect(0, "hello")

	u.Sh("rm ~/bin/pasta")
	broken("pasta")
	u.Inside("net", "touch ran").Expect(125, "slirp4netns is out of order", "pasta is out of order")
	u.NothingLeft()

	// This router gives the right version on the host, and cannot run in an image without a shell.
	u.Sh("rm ~/bin/pasta ~/bin/slirp4netns ~/bin/lazaret-router")
	u.WriteFile("~/bin/lazaret-router", "#!/bin/sh\nexec "+lab.Bin+"/lazaret-router --version\n")
	u.Inside("net", "touch ran").Expect(125, "the router ended before it was ready")
	if u.Exists("ran") {
		t.Error("the command ran")
	}
	u.NothingLeft()
}

func TestHostsWithLessNetwork(t *testing.T) {
	lab.World.HTTP(t, ":80", lab.Text("hello"))
	lab.DNS.Set(t, "both.example.test", lab.Internet6, lab.Internet)
	ip := func(commands string) {
		cmd := exec.Command("ip", "-batch", "-")
		cmd.Stdin = strings.NewReader(commands)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	sixes := fmt.Sprintf("address ? %s/64 dev eth0\naddress ? %s/128 dev eth0\n", lab.Host6, lab.HostPublic6)
	ip("route del default via " + lab.Gateway6 + "\n" + strings.ReplaceAll(sixes, "?", "del"))
	defer ip(strings.ReplaceAll(sixes, "?", "add") + "route add default via " + lab.Gateway6 + "\n")
	t.Run("no IPv6", func(t *testing.T) {
		lab.Each(t, func(t *testing.T, u *lab.User) {
			configure(u)
			u.Inside("net", curl+"both.example.test; "+curl+"-6 both.example.test").Expect(curlRefused, "hello")
		})
	})
	ip("route del default via " + lab.Resolver + "\n")
	defer ip("route add default via " + lab.Resolver + "\n")
	t.Run("offline", func(t *testing.T) {
		lab.Each(t, func(t *testing.T, u *lab.User) {
			configure(u)
			u.Inside("net", "echo started; "+curl+lab.Internet).Expect(curlRefused, "started")
		})
	})
}
