package resources

import (
	"testing"
	"time"
)

func TestWhoTakesAMachineWithoutCgroups(t *testing.T) {
	const g = gibibyte
	roomy, short := Machine{Total: 16 * g, Available: 3 * g}, Machine{Total: 16 * g, Available: g / 2}
	for what, c := range map[string]struct {
		machine Machine
		own     int64
		others  []int64
		ends    bool
	}{
		"a large one, with room":                 {roomy, 11 * g, nil, false},
		"one beyond what all may share":          {roomy, 13 * g, nil, true},
		"the largest of several beyond it":       {roomy, 7 * g, []int64{6 * g}, true},
		"the smaller of them":                    {roomy, 6 * g, []int64{7 * g}, false},
		"one that takes the rest":                {short, 5 * g, nil, true},
		"the largest of many that take it":       {short, 2 * g, []int64{g, g}, true},
		"a small one, beside the user's own hog": {short, g, nil, false},
		"on a machine that does not say":         {Machine{}, 5 * g, nil, false},
	} {
		if got := c.machine.IsTakenBy(c.own, c.others); got != c.ends {
			t.Errorf("%s: ends is %t", what, got)
		}
	}
	if short.Pause(time.Second) != reactionTime || (Machine{64 * g, 60 * g}).Pause(time.Second) != time.Second {
		t.Error("the pause does not follow the room that is left")
	}
}
