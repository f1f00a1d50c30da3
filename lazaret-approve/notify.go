package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"golang.org/x/time/rate"

	"lazaret/internal/state/event"
	"lazaret/internal/state/manifest"
	"lazaret/internal/state/outcome"
	"lazaret/internal/state/outcome/verdicts"
	"lazaret/lazaret-approve/internal/hostexec"
	"lazaret/lazaret-approve/internal/prompt"
)

// The events that the user is notified of.
const (
	eventWaiting = "waiting"
	eventEnded   = "ended"
)

// A notice is made of Lazaret's own words, the name that the user chose, and a number. A sandbox decides only when
// one is sent, so it cannot write to the desktop or to the notify command.
type notice struct {
	about       manifest.Manifest
	event, text string
}

func waitingNotice(m manifest.Manifest, asks bool) notice {
	if asks {
		return notice{m, eventWaiting, m.Name + " is waiting for your answer in lazaret-approve"}
	}
	return notice{m, eventWaiting, m.Name + " is waiting for you in its terminal"}
}

func endNotice(m manifest.Manifest, r outcome.Record, verdict *verdicts.Verdict) notice {
	switch {
	case !r.HasEnded():
		return notice{m, eventEnded, m.Name + " has ended"}
	case r.Status == 0 && verdict != nil:
		return notice{m, eventEnded, m.Name + " has ended: its tests " + verdict.Word()}
	case r.Status == 0:
		return notice{m, eventEnded, m.Name + " has ended: it finished"}
	}
	return notice{m, eventEnded, fmt.Sprintf("%s has ended with status %d", m.Name, r.Status)}
}

// notifier passes notices to the terminal and to escalation.notify.
type notifier struct {
	*approver

	limitsMu sync.Mutex
	limits   map[string]*rate.Limiter // by id
}

// send does not wait for the command.
func (n *notifier) send(ctx context.Context, what notice) {
	if ctx.Err() != nil || !n.admit(what) {
		return
	}
	n.desk.Notify(what.text)
	if len(what.about.Escalation.Notify) == 0 {
		return
	}
	n.busy.Go(func() {
		if err := n.runCommand(ctx, what); err != nil {
			n.desk.Log(prompt.Entry{
				Key: "notify", Sandbox: what.about.Name, Action: event.Failed, Subject: "escalation.notify",
				Outcome: err.Error(),
			})
		}
	})
}

// admit keeps a sandbox that rings in a loop from filling the desktop. An end always gets through.
func (n *notifier) admit(what notice) bool {
	n.limitsMu.Lock()
	defer n.limitsMu.Unlock()
	id := what.about.ID
	if what.event == eventEnded {
		delete(n.limits, id)
		return true
	}
	if n.limits[id] == nil {
		n.limits[id] = rate.NewLimiter(rate.Every(noticeInterval), noticeBurst)
	}
	return n.limits[id].Allow()
}

// runCommand holds the command to the same terms as one that a rule allows, since nobody is asked.
func (n *notifier) runCommand(ctx context.Context, what notice) error {
	dir, err := os.MkdirTemp("", "lazaret-notify-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	writable := n.writable()
	argv := append(slices.Clone(what.about.Escalation.Notify), what.text)
	c, err := hostexec.Resolve(argv, dir, writable)
	if err != nil {
		return fmt.Errorf("%s: %w", argv[0], err)
	}
	if c.Planted() != "" {
		return errors.New("not run, because a sandbox can write " + c.Planted())
	}
	ctx, cancel := context.WithTimeout(ctx, notifyTime)
	defer cancel()
	c = c.Unattended(dir, writable).With("LAZARET_SANDBOX="+what.about.Name, "LAZARET_EVENT="+what.event,
		"LAZARET_PROJECT="+what.about.Project, "LAZARET_MESSAGE="+what.text)
	result, err := c.Run(ctx, 0, maxNotifyErrors)
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("exit %d: %s", result.ExitCode, result.Stderr.Bytes)
	}
	return err
}
