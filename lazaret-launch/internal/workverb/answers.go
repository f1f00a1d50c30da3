package workverb

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/helper"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/workspace/guard/ledger"
	"lazaret/lazaret-launch/internal/workspace/push"
	"lazaret/lazaret-launch/internal/workspace/shadow"
	"lazaret/lazaret-launch/internal/workspace/standing"
	"lazaret/lazaret-launch/internal/workspace/transaction"
	"lazaret/lazaret-launch/internal/workspace/userside"
)

type (
	question = launchreview.Question
	answer   = launchreview.Answer
)

var topics = map[launchreview.Topic]func(scene, context.Context, question) (answer, error){
	launchreview.AboutRecovery:  scene.recover,
	launchreview.AboutStandings: scene.standings,
	launchreview.AboutPush:      scene.planPush,
	launchreview.AboutHead:      scene.head,
	launchreview.AboutSummary:   scene.summary,
	launchreview.AboutCandidate: scene.candidateOf,
	launchreview.AboutSnapshot:  scene.snapshot,
	launchreview.AboutWork:      scene.namesWithWork,
	launchreview.AboutStored:    scene.namesStored,
	launchreview.AboutDiscarded: scene.namesDiscarded,
	launchreview.AboutSaves:     scene.namesWithSaves,
}

func answerOne() error {
	launcher, err := helper.Channel[question, answer](launchreview.MaxFrame)
	if err != nil {
		return err
	}
	q, err := launcher.Recv()
	if err != nil {
		return err
	}
	a, err := topics[q.Topic](scene{q.Scene}, context.Background(), q)
	if err != nil {
		a.Error, a.Hint = err.Error(), fail.HintOf(err)
	}
	return launcher.Send(a)
}

// recover finishes or takes back each merge or undo that was killed. One that is stuck stops no verb: it may be in
// another project, and a merge or undo in its own refuses by itself.
func (s scene) recover(ctx context.Context, _ question) (answer, error) {
	here, err := filepath.EvalSymlinks("/proc/self/cwd")
	if err != nil {
		here = string(os.PathSeparator)
	}
	if err := transaction.Recover(ctx, s.Dirs.State, here, cli.Tell); err != nil {
		cli.Tell("warning: " + err.Error() + "\n" + fail.HintOf(err))
	}
	if err := s.shelf().Settle(ctx, time.Now()); err != nil {
		cli.Tell("warning: " + err.Error())
	}
	return answer{ScanUnfinished: ledger.Unfinished(s.Dirs.State, here)}, nil
}

func (s scene) standings(ctx context.Context, q question) (a answer, err error) {
	standings, err := standing.Of(ctx, s.Dirs, s.DataRoot, s.Project, q.Names)
	for name, found := range standings {
		a.Standings = append(a.Standings, launchreview.NamedStanding{Name: name, Standing: found})
	}
	return a, err
}

func (s scene) planPush(ctx context.Context, q question) (a answer, err error) {
	name := q.Names[0]
	if m, running := s.running(s.Project, name); running && m.State != manifest.Suspended {
		reply, err := clientkeeper.Call(s.Dirs.Run, m.ID, clientkeeper.Request{Push: &q.Push})
		return answer{Push: reply.Push}, err
	}
	err = s.withWork(ctx, name, func(work *shadow.Shadow) error {
		a.Push, err = push.Plan(ctx, s.Dirs, work, q.Push)
		return err
	})
	return a, err
}

func (s scene) namesWithWork(ctx context.Context, q question) (answer, error) {
	if names := shadow.Names(s.DataRoot, s.Project); len(names) > 0 {
		return answer{Names: names}, nil
	}
	return s.namesWithSaves(ctx, q) // a plain folder has only these
}

func (s scene) namesStored(context.Context, question) (answer, error) {
	return answer{Names: s.here().Names()}, nil
}

func (s scene) namesWithSaves(context.Context, question) (answer, error) {
	project, err := userside.UndoProject(s.Dirs, s.DataRoot, s.Project, nil)
	if err != nil {
		return answer{}, err
	}
	return answer{Names: project.Store.Names()}, nil
}
