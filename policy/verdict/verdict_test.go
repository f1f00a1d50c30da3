package verdict

import (
	"slices"
	"testing"
)

func TestRunsThatTheJailCanSee(t *testing.T) {
	for want, runs := range map[Verdict][][]Kind{
		Deterministic: {{ExitZero}},
		Reject: {
			{Signal}, {Signal, SeccompKill}, {ExitZero, SeccompKill}, {Signal, LimitHit}, {Signal, Timeout},
			{Signal, BinaryChanged}, {Signal, Timeout, BinaryChanged}, {Signal, SeccompKill, Interrupted, BinaryChanged},
		},
		Uncertain: {
			{}, {"other"}, {ExitNonZero}, {ExitZero, BinaryChanged}, {ExitNonZero, BinaryChanged}, {NotStarted},
			{Signal, Interrupted},
		},
	} {
		for _, kinds := range runs {
			var observations []Observation
			for _, kind := range kinds {
				observations = append(observations, Observe(kind, ""))
			}
			forwards := Decide(observations)
			slices.Reverse(observations)
			if forwards != want || Decide(observations) != want {
				t.Errorf("%v: got %s, want %s", kinds, forwards, want)
			}
		}
	}
}

func TestHalfOfTheWeightDecides(t *testing.T) {
	for weight, want := range map[int]Verdict{49: Uncertain, 50: Reject, 51: Reject} {
		got := Decide([]Observation{
			{Weight: weight, Verdict: Reject}, {Weight: 25, Verdict: Deterministic}, {Weight: 25, Verdict: Deterministic},
		})
		if got != want {
			t.Errorf("%d against 25 and 25: got %s, want %s", weight, got, want)
		}
	}
}
