package bench

import (
	"net/http"
	"strconv"
	"testing"

	"lazaret/tests/lab"
)

// BenchmarkNetworkStack takes 256 MiB by name, beside the last release, whose gVisor uses the host's network stack.
// The ratio is of times, so that "released/now" is today's share of that release's speed.
func BenchmarkNetworkStack(b *testing.B) {
	const blocks = 256
	block := make([]byte, 1<<20)
	lab.DNS.Set(b, "bench.example.test", lab.Internet)
	lab.World.HTTPS(b, lab.At(lab.Internet, 443), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(blocks*len(block)))
		for range blocks {
			_, _ = w.Write(block)
		}
	}))
	script := timing(":", "curl -fsSk --http1.1 https://bench.example.test")
	for _, variant := range []lab.Variant{lab.Podman4, lab.Podman5} {
		b.Run(string(variant), func(b *testing.B) {
			login := func() *lab.User {
				u := lab.New(b, variant)
				u.Config("[profiles.shell]\negress = 'listed'\nallow_domains = ['bench.example.test']")
				return u
			}
			now, then := login(), login()
			released := copyRelease(b, then) + "/lazaret-launch"
			once(b, func() {
				compare(b, 5,
					selfTimed(now, "now", script, "lazaret-launch", "shell", "--"),
					selfTimed(then, "released", script, released, "shell", "--"),
				).ratio(b, "released", "now")
			})
		})
	}
}
