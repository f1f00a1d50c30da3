// Package setup launches a sandbox after the project's set-up, which it runs as seldom as it can.
//
// The keeper says when the command is due, since only it sees a checkout after that has moved. A run on the user's own
// commit, in a sandbox that has nothing which another sandbox wrote, makes a result that later ones start from (package
// prepared). Wherever the inputs are not that commit's, the run is for one sandbox, and no other sees it.
package setup

import (
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/lazaret-launch/internal/committed"
	"lazaret/lazaret-launch/internal/helper/child"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/proto/launchwork"
	"lazaret/lazaret-launch/internal/setup/results"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

// maxAttempts is enough for a shared run and then one of the sandbox's own, with one of each to spare.
const maxAttempts = 5

// launch is one sandbox on its way.
type launch struct {
	order order.Order
	note  func(line string)
	cache results.Cache
}

// Launch is the way to every sandbox that runs a command. attend has a keeper carry out an order, and returns the Err
// of its last reply. It is called again after each run of the set-up.
func Launch(ctx context.Context, o order.Order, note func(string), attend func(order.Order) error) error {
	o.Began = time.Now()
	if o.Purpose == plan.ForTrial {
		o.Plan.Branch, o.Name = true, string(plan.ForTrial)
	}
	if o.Plan.Project == "" {
		o.Purpose = plan.ForProfile
	}
	if o.Purpose != plan.ForAgent {
		o.Scratch = newScratch(o.Plan.DataRoot)
	}
	l := &launch{order: o, note: note}
	if err := l.wish(); err != nil {
		return err
	}
	for range maxAttempts {
		err := attend(l.order)
		due, isDue := errors.AsType[clientkeeper.SetupDue](err)
		if !isDue {
			return err
		}
		if err := l.satisfy(ctx, due); err != nil {
			return err
		}
	}
	return fail.New("the set-up has run, but its inputs keep changing or its result cannot be kept",
		"see the lines above; to launch without it: --no-setup")
}

func newScratch(dataRoot string) string {
	return filepath.Join(order.Scratches(dataRoot), strings.ToLower(rand.Text()[:12]))
}

// wish completes the order's part on the set-up.
func (l *launch) wish() error {
	p := l.order.Plan
	if p.Project == "" {
		return nil
	}
	project, err := identity.Of(p.DataRoot, p.Project)
	if err != nil {
		return err
	}
	l.cache = results.CacheOf(p.DataRoot, project.Key)
	if l.order.Setup.Base, err = baseOf(l.order, project.Key); err != nil {
		return err
	}
	if p.Setup == nil {
		return nil
	}
	l.order.Setup.Facts = factsOf(l.order)
	if len(l.cache.With(l.order.Setup.Facts)) > 0 {
		_, err = l.find()
	}
	return err
}

// find picks the result for the commit that the sandbox starts from, if there is one, and returns that commit.
func (l *launch) find() (commit string, err error) {
	o := &l.order
	results := l.cache.With(o.Setup.Facts)
	question := launchwork.Descent{Dirs: o.Dirs, Project: o.Plan.Project, Commit: o.Commit}
	for _, result := range results {
		question.Earlier = append(question.Earlier, result.Commit)
	}
	answer, err := child.Ask[launchwork.Ancestors](
		o.Dirs, launchwork.Program, launchwork.MaxFrame, question, launchwork.AncestorsMode)
	if answer.Error != "" {
		err = fail.New(answer.Error, answer.Hint)
	}
	o.Setup.Result = ""
	for _, result := range results {
		at := slices.IndexFunc(answer.Found, func(a launchwork.Ancestor) bool { return a.Commit == result.Commit })
		if at >= 0 && result.Survives(answer.Found[at].Changed, o.Plan.Setup.Inputs) {
			o.Setup.Result = result.Name
			break
		}
	}
	return answer.Commit, err
}

func (l *launch) satisfy(ctx context.Context, due clientkeeper.SetupDue) error {
	if due.IsNew && l.order.Purpose != plan.ForTrial { // whose commit is not the user's
		if isShared, err := l.share(ctx); isShared || err != nil {
			return err
		}
	}
	l.order.Name = due.Name
	l.note("setting up " + due.Name + ": " + firstLine(l.order.Plan.Setup.Command))
	job := l.job(ownPlan(l.order.Plan), plan.ForSetup)
	return run(ctx, job, l.note)
}

// share sees to a result for the user's commit, unless the sandbox could not use that.
func (l *launch) share(ctx context.Context) (bool, error) {
	waiting := func() { l.note("waiting for another sandbox's set-up of this project") }
	turn, err := l.cache.Turn(ctx, l.order.Setup.Facts, waiting)
	if err != nil {
		return false, err
	}
	defer turn.Release()
	commit, err := l.find()
	if err != nil || l.order.Setup.Result != "" {
		return true, err
	}
	if commit == "" || !l.order.Plan.Branch && !l.inputsAreCommitted(ctx) {
		return false, nil
	}
	l.note("setting up the project, for this sandbox and later ones: " + firstLine(l.order.Plan.Setup.Command))
	job := l.job(sharedPlan(l.order.Plan, l.order.Dirs), plan.ForCache)
	job.Name, job.Commit, job.Scratch = "setup", commit, newScratch(job.Plan.DataRoot)
	err = run(ctx, job, l.note)
	if errors.Is(err, errFailed) && !l.order.Plan.Branch {
		l.note("it fails on your last commit, and may need files that you have not committed")
		return false, nil
	}
	if err != nil {
		return true, err
	}
	if _, err = l.find(); err == nil && l.order.Setup.Result == "" && len(l.cache.With(job.Setup.Facts)) == 0 {
		err = fail.New("the result of the set-up could not be kept", "to launch without it: --no-setup")
	}
	return true, err
}

// inputsAreCommitted reports whether the inputs in the user's directory are those of their last commit.
func (l *launch) inputsAreCommitted(ctx context.Context) bool {
	p := l.order.Plan
	tree, err := committed.Open(ctx, l.order.Dirs, p.Project)
	if err != nil {
		return false
	}
	defer tree.Close()
	theirs, err := results.Digest(tree, p.Setup.Inputs, nil)
	if err != nil {
		return false
	}
	ours, err := results.DigestFiles(p.Project, p.Setup.Inputs, plan.InWorkspace(p.SandboxDirs))
	return err == nil && ours == theirs
}

func firstLine(command string) string {
	line, _, more := strings.Cut(strings.TrimSpace(command), "\n")
	if more {
		line += " ..."
	}
	return escape.Text(line)
}
