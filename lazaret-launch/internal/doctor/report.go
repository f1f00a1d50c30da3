package doctor

import (
	"context"
	"fmt"
	"io"

	"lazaret/internal/fail"
	"lazaret/internal/state/dirs"
	"lazaret/lazaret-launch/internal/journal/keepers"
)

// Report makes every check, ending with a trial sandbox, and prints each finding as it comes.
func Report(ctx context.Context, out io.Writer, d dirs.Dirs, dataRoot string) error {
	failures := 0
	report := func(finding Finding) {
		fmt.Fprintln(out, finding)
		if finding.Verdict == Failure {
			failures++
		}
	}
	for finding := range Examine(ctx, d) {
		report(finding)
	}
	if failures == 0 {
		report(Layers(ctx, dataRoot))
	}
	if failures == 0 {
		report(Trial(ctx, d, keepers.AwaitTeardowns))
	} else {
		report(Finding{Check: "sandbox", Verdict: Skipped, Detail: "needs all of the above"})
	}
	if failures > 0 {
		return fail.New("this machine cannot run sandboxes yet",
			"apply each fix under a FAIL line, then run doctor again")
	}
	fmt.Fprintln(out, "\nThis machine is ready. In a project, run: lazaret-launch shell")
	return nil
}
