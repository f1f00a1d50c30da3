package beat

import (
	"testing"
	"time"
)

func TestAPauseEndsOnTheBeatAndNeverLate(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct{ asked, age, want time.Duration }{
		{10 * ms, 995 * ms, 10 * ms}, {time.Second, 0, time.Second}, {time.Second, 5003 * ms, 997 * ms},
		{2 * time.Second, 300 * ms, 1700 * ms},
	} {
		if got := shorten(c.asked, c.age); got != c.want {
			t.Errorf("%v at the age of %v: got %v, want %v", c.asked, c.age, got, c.want)
		}
	}
}
