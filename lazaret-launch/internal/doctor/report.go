package doctor

import (
	"context"
	"fmt"
	"io"

	"lazaret/internal/fail"
	"lazaret/internal/state/dirs"
)

// Report makes every check, ending with a trial sandbox, and prints each finding as it comes.
func Report(ctx context.Context, out io.Writer, d dirs.Dirs, dataRoot string) error {
	e := newExam(d, dataRoot)
	for _, c := range checks {
		fmt.Fprintln(out, e.run(ctx, c, checkLimit))
	}
	if len(e.failed) == 0 {
		fmt.Fprintln(out, e.run(ctx, check{"layers", (*exam).layers}, trialLimit))
	}
	fmt.Fprintln(out, e.run(ctx, check{"sandbox", (*exam).trial}, trialLimit))
	if len(e.failed) > 0 {
		return fail.New("this machine cannot run sandboxes yet",
			"apply each fix under a FAIL line, then run doctor again")
	}
	fmt.Fprintln(out, "\nThis machine is ready. In a project, run: lazaret-launch shell")
	return nil
}
