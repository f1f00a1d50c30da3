package workverb

import (
	"context"
	"encoding/json"
	"fmt"

	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/state/manifest"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/errand"
	"lazaret/lazaret-launch/internal/helper/child"
	"lazaret/lazaret-launch/internal/proto/launchcontrol"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/stored/absent"
	"lazaret/lazaret-launch/internal/workspace/review"
	"lazaret/lazaret-launch/internal/workspace/shadow"
)

func (s scene) openReview(ctx context.Context, name string) (*review.Review, error) {
	subject, err := s.reviewSubject(name)
	if err != nil {
		return nil, err
	}
	return review.Open(ctx, subject)
}

func (s scene) reviewSubject(name string) (subject review.Subject, err error) {
	subject = review.Subject{
		Dirs: s.Dirs, DataRoot: s.DataRoot, Project: s.Project, Name: name, Inspect: s.inspect, Tell: cli.Tell,
	}
	if err := absent.ExplainWork(s.here(), name); err != nil {
		return subject, err
	}
	subject.Running, err = s.collect(name)
	return subject, err
}

// collect has a running sandbox import its commits, and says whether there is one.
func (s scene) collect(name string) (bool, error) {
	m, running := s.running(s.Project, name)
	if running && m.State == manifest.Suspended {
		cli.Tell(name + " is suspended, so a commit of its last moments may be missing")
	} else if running {
		if _, err := clientkeeper.Call(s.Dirs.Run, m.ID, clientkeeper.Request{Sync: true}); err != nil {
			if _, running = s.running(s.Project, name); running { // else it has just ended, and we fetch them ourselves
				cli.Tell("warning: some of the agent's work has not reached your repository: " + err.Error())
			}
		}
	}
	// A killed keeper's sandbox may still be at work, and its project is not yet settled.
	return running, errand.CatchUp(s.Dirs)
}

// withWork calls use with the work of the name's latest launch, once its commits have been fetched.
func (s scene) withWork(ctx context.Context, name string, use func(*shadow.Shadow) error) error {
	r, err := s.openReview(ctx, name)
	if err != nil {
		return err
	}
	defer r.Close()
	return use(r.Latest)
}

func (s scene) inspect(mounts []plan.Mount, files []plan.File) (argvPrefix []string, stop func(), err error) {
	return errand.Inspect(s.Dirs, launchreview.Inspection{DataRoot: s.DataRoot, Mounts: mounts, Files: files})
}

// stop returns when nothing of the sandbox with this id is left.
func (s scene) stop(id string) error {
	verb, err := json.Marshal(launchcontrol.Verb{Name: launchcontrol.Halt, Scene: s.Scene})
	if err != nil {
		return err
	}
	cmd, err := child.Command(s.Dirs, launchcontrol.Program, string(verb), id)
	if err != nil {
		return err
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("cannot stop sandbox %s: %w", id, err)
	}
	return nil
}
