package network

import (
	"os/exec"
	"strconv"
	"testing"

	"lazaret/tests/lab"
)

// The stall itself takes a race, which about one large download in twenty loses, so this checks what rules it out.
func TestNoReceiveWindowGrowsToWherePastaStalls(t *testing.T) {
	const stallsAt = 16 << 20
	lab.Each(t, func(t *testing.T, u *lab.User) {
		configure(u)
		s := start(u)
		namespace := "--net=/proc/" + strconv.Itoa(routerOf(t).PID) + "/ns/net"
		sizes, err := exec.Command("nsenter", namespace, "cat", "/proc/sys/net/ipv4/tcp_rmem").Output()
		if err != nil {
			t.Fatal(err)
		}
		if largest := numbers(t, string(sizes))[2]; largest >= stallsAt {
			t.Errorf("a receive buffer may grow to %.0f bytes", largest)
		}
		s.Wait().Expect(0)
	})
}
