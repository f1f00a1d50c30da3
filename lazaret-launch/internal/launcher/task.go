package launcher

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/internal/state/outcome"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/client"
	"lazaret/lazaret-launch/internal/helper/child"
	"lazaret/lazaret-launch/internal/live"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/proto/launchtask"
	"lazaret/lazaret-launch/internal/settings"
	"lazaret/lazaret-launch/internal/task"
	"lazaret/lazaret-launch/internal/workspace/identity"
)

// StartTask hands a task, or a follow-up, to a runner. hasSettings says that flags have changed p.
func (l *Launcher) StartTask(ctx context.Context, p plan.Plan, flags Options, hasSettings bool) error {
	project, err := identity.Of(p.DataRoot, p.Project)
	if err != nil {
		return err
	}
	scene := launchreview.Scene{Dirs: l.Dirs, DataRoot: p.DataRoot, Project: p.Project}
	scene.Tests.Command = p.Test
	name := flags.Name
	if name == "" {
		if name, err = l.reserveName(scene, p.Profile, project.Key, flags.Task); err != nil {
			return err
		}
	}
	folder := outcome.Of(l.Dirs.State, project.Key, name)
	defer folder.Unreserve()
	earlier, err := folder.Read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := task.Command(p, flags.Task, task.GoesOn(earlier, p)); err != nil {
		return err
	}
	if earlier.Job.IsActive() && hasSettings {
		return fail.New(name+" is still at work, and a queued follow-up keeps its settings",
			"give only --name, --task and --timeout, or first: "+cli.Program+" wait "+name)
	}
	job := launchtask.Job{
		Scene: scene, Agent: NewCommand(p.Command, nil).Argv,
		Turn: outcome.Turn{By: outcome.ByUser, Text: []byte(flags.Task), Profile: p.Profile, Timeout: flags.Timeout},
		Seed: outcome.Record{
			ID: name + "-" + rand.Text(), Name: name, Profile: p.Profile, Project: p.Project, ProjectKey: project.Key,
			DataRoot: p.DataRoot, Private: true, Image: p.Image, Background: true, Started: time.Now(),
			Login: outcome.ThisLogin(""),
		},
	}
	p.Files = append(p.Files, task.Briefing(p, true)...)
	if job.Order, err = l.resolveOpen(ctx, p, flags); err != nil {
		return err
	}
	job.Order.Command.Env = append(job.Order.Command.Env, "PAGER=cat", "GIT_PAGER=cat") // nobody is there to leave one
	job.Order.Task, job.Order.Name, job.Order.FromTask = order.Background, name, true
	job.Order.Command.Terminal, job.Order.Command.IsAgent = client.DefaultSize(), !task.RunsAsScript(p)
	return l.handToRunner(ctx, job)
}

// handToRunner returns when the task has started, or has been queued.
func (l *Launcher) handToRunner(ctx context.Context, job launchtask.Job) error {
	cmd, err := child.Command(l.Dirs, launchtask.Program)
	if err != nil {
		return err
	}
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = "/", nil, &syscall.SysProcAttr{Setsid: true}
	// A descriptor that the launcher inherited would keep its caller waiting for as long as the task lasts.
	_ = unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC)
	runner, err := child.Start[clientkeeper.Reply, launchtask.Job](cmd, clientkeeper.MaxFrame)
	if err == nil {
		err = runner.Send(job)
	}
	if err != nil {
		return err
	}
	conn := wire.New[clientkeeper.Reply, clientkeeper.Request](runner.UnixConn, clientkeeper.MaxFrame)
	s := &client.Session{Keeper: conn, Owner: true}
	defer lendProcess(s)()
	status, err := s.Run()
	switch {
	case errors.Is(err, clientkeeper.ErrKeeperLost):
		return errors.Join(errors.New(launchtask.Program+" ended unexpectedly"), runner.Wait())
	case err != nil:
		return l.explain(err)
	case s.Name() != "":
		_, err = fmt.Println(s.Name())
	}
	return cli.AsExit(status, err)
}

// reserveName finds a name that continues nothing, and that no other project has either.
func (l *Launcher) reserveName(scene launchreview.Scene, profile, projectKey, text string) (string, error) {
	stored, err := launchreview.Ask(launchreview.Question{Scene: scene, Topic: launchreview.AboutStored})
	if err != nil {
		return "", err
	}
	taken := slices.Concat(stored.Names, []string{profile})
	for _, m := range clientkeeper.Live(l.Dirs.Run) {
		taken = append(taken, m.Name)
	}
	return outcome.Reserve(l.Dirs.State, projectKey, func(yield func(string) bool) {
		for name := range task.Names(text) {
			if !slices.Contains(taken, name) && !yield(name) {
				return
			}
		}
	})
}

// TaskNamed returns the record of the task whose name a launch would have, if there is one. name may be "".
func (l *Launcher) TaskNamed(layers *settings.Layers, profile, name string) (outcome.Record, bool) {
	if name == "" {
		if _, err := live.Find(l.Dirs.Run, profile); err == nil {
			return outcome.Record{}, false // this launch gets another name
		}
		name = profile
	}
	dataRoot, err := layers.DataRoot(l.Dirs)
	if err != nil { // the plan reports it
		return outcome.Record{}, false
	}
	project, known := identity.Find(dataRoot, layers.Host.Project.Root)
	if !known {
		return outcome.Record{}, false
	}
	record, _ := outcome.Of(l.Dirs.State, project.Key, name).Read() // the launch reports one that cannot be read
	return record, record.Job != nil || record.Task
}
