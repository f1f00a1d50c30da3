package trial

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestSilenceIsToldOnceAndCountsFromTheLastOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var printed tail
		var told []string
		start := time.Now()
		time.AfterFunc(time.Minute, func() { printed.note("the set-up runs") })
		time.AfterFunc(time.Hour, printed.begin)
		time.AfterFunc(time.Hour+30*time.Second, func() { printed.note("1 failing") })
		err := awaitHang(t.Context(), &printed, silenceLimit(time.Second), func(text string) { told = append(told, text) })
		if took := time.Since(start); took != 75*time.Minute+30*time.Second || !strings.Contains(err.Error(), "15m0s") {
			t.Errorf("after %v: %v", took, err)
		}
		if len(told) != 1 || !strings.HasSuffix(told[0], ":\n| 1 failing") {
			t.Errorf("told %q", told)
		}
	})
}
