// Package verdict judges one run of the jail from what was observed of it.
package verdict

// Verdict is the judgement of a run.
type Verdict string

// The verdicts. Deterministic says that the program ran to a clean end within its bounds; the jail runs it once, and
// does not compare runs.
const (
	Deterministic Verdict = "DETERMINISTIC"
	Reject        Verdict = "REJECT"
	Uncertain     Verdict = "UNCERTAIN"
)

// Kind names something that the jail can observe.
type Kind string

// What the jail observes.
const (
	ExitZero      Kind = "exit_zero"
	ExitNonZero   Kind = "exit_nonzero"
	Signal        Kind = "signal"
	SeccompKill   Kind = "seccomp_kill"
	LimitHit      Kind = "limit_hit"
	Timeout       Kind = "timeout"
	BinaryChanged Kind = "binary_changed"
	Interrupted   Kind = "interrupted"
	NotStarted    Kind = "not_started"
)

// Observation is one piece of evidence.
type Observation struct {
	Kind    Kind    `json:"kind"`
	Weight  int     `json:"weight"`
	Verdict Verdict `json:"verdict"` // what it speaks for
	Detail  string  `json:"detail"`
}

// weights makes the cause of a kill outweigh the signal that carried it out, even beside a changed binary.
var weights = [...]Observation{
	{Kind: ExitZero, Weight: 20, Verdict: Deterministic},
	{Kind: ExitNonZero, Weight: 20, Verdict: Uncertain}, // a refused allocation or fork looks just the same
	{Kind: BinaryChanged, Weight: 20, Verdict: Reject},  // ties with an exit: the guest may not have done it
	{Kind: Signal, Weight: 30, Verdict: Reject},
	{Kind: LimitHit, Weight: 60, Verdict: Reject},
	{Kind: Timeout, Weight: 60, Verdict: Reject},
	{Kind: Interrupted, Weight: 60, Verdict: Uncertain},
	{Kind: NotStarted, Weight: 60, Verdict: Uncertain},
	{Kind: SeccompKill, Weight: 200, Verdict: Reject},
}

// Observe returns the weighted observation of a kind. An unknown kind weighs nothing.
func Observe(kind Kind, detail string) Observation {
	for _, observation := range weights {
		if observation.Kind == kind {
			observation.Detail = detail
			return observation
		}
	}
	return Observation{Kind: kind, Verdict: Uncertain, Detail: detail}
}

// Decide returns the verdict of the observation that has at least half of the total weight. If there is none, or
// there are two that disagree, the run is Uncertain.
func Decide(observations []Observation) Verdict {
	total := 0
	for _, observation := range observations {
		total += observation.Weight
	}
	verdict, decided := Uncertain, false
	for _, observation := range observations {
		if total == 0 || 2*observation.Weight < total {
			continue
		}
		if decided && verdict != observation.Verdict {
			return Uncertain
		}
		verdict, decided = observation.Verdict, true
	}
	return verdict
}
