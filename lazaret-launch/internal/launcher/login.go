package launcher

import (
	"context"
	"fmt"
	"strings"

	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/config"
	"lazaret/lazaret-launch/internal/login"
	"lazaret/lazaret-launch/internal/login/store"
	"lazaret/lazaret-launch/internal/network/placeholder"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/order/spawn"
	"lazaret/lazaret-launch/internal/persist/own"
)

// LogIn runs the agent's own login with further words, and keeps its tokens.
func (l *Launcher) LogIn(ctx context.Context, p plan.Plan, words []string) error {
	agent, _, err := l.storedLogin(ctx, p)
	if err != nil {
		return err
	}
	stored := store.Of(l.Dirs, p.Profile)
	outbox, release, err := stored.Outbox()
	if err != nil {
		return err
	}
	defer release()
	if p, err = agent.Plan(p, outbox, words); err != nil {
		return cli.UsageError{Err: err}
	}
	if err := l.Launch(ctx, p, Options{Name: plan.SuffixedName(p.Profile, "-login")}); err != nil {
		return err
	}
	names, err := agent.Take(ctx, stored, outbox)
	if err == nil {
		cli.Tell(fmt.Sprintf("your %s login is kept on this machine; sandboxes of %s get stand-ins",
			strings.Join(names, " and "), p.Profile))
	}
	return err
}

// storedLogin first moves out what an earlier version has left in the profile's layers.
func (l *Launcher) storedLogin(ctx context.Context, p plan.Plan) (login.Agent, store.Record, error) {
	agent, found := login.Find(p.Login)
	if !found {
		return agent, store.Record{}, fail.New("the profile "+p.Profile+" has no login that Lazaret can keep",
			"if it runs one of "+strings.Join(login.Names(), ", ")+`, name that, as in login = "claude"`)
	}
	chore := func(task order.Task) error {
		_, err := spawn.Chore(order.OfProfile(task, l.Dirs, p, ""))
		return err
	}
	stored := store.Of(l.Dirs, p.Profile)
	notes, err := agent.MoveOut(ctx, stored, p, login.Layers{
		Name:    func(inside string) string { return own.Encode(inside) + "_changes" },
		Idle:    func() error { return chore(order.Idle) },
		Changed: func() error { return chore(order.Touch) },
	})
	if err != nil {
		return agent, store.Record{}, err
	}
	cli.TellAll(notes)
	r, err := stored.Read()
	return agent, r, err
}

// offerLogin is for a launch of the agent itself, which cannot log in from inside.
func (l *Launcher) offerLogin(ctx context.Context, p plan.Plan) error {
	if !cli.CanAsk() {
		cli.Tell(p.Profile + " has no key and no login; to log in: lazaret-launch login " + p.Profile)
		return nil
	}
	cli.Tell(p.Profile + " has no key and no login. A login is kept on this machine, outside every sandbox.")
	if answer := cli.AskLine("Log in now? [Y/n] "); answer != "" && !cli.IsYes(answer) {
		return store.Of(l.Dirs, p.Profile).Update(ctx, func(r *store.Record) { r.Declined = true })
	}
	alone, err := l.PlanAlone(p.Profile, config.Flags{})
	if err != nil {
		return err
	}
	return l.LogIn(ctx, alone, nil)
}

// attachLogin gives a launch the stand-ins of its profile's login.
func (l *Launcher) attachLogin(ctx context.Context, p *plan.Plan, flags Options) error {
	if p.Login == "" {
		return nil
	}
	agent, r, err := l.storedLogin(ctx, *p)
	if err != nil {
		return err
	}
	if flags.IsAgent && len(r.Credentials) == 0 && !r.Declined && !agent.HasKey(*p) {
		if err := l.offerLogin(ctx, *p); err != nil {
			return err
		}
		if r, err = store.Of(l.Dirs, p.Profile).Read(); err != nil {
			return err
		}
	}
	seed, err := placeholder.Seed(l.Dirs.State)
	if err != nil {
		return err
	}
	notes := agent.Attach(p, r, seed)
	if !flags.isTrial { // which gets neither the login nor a key
		cli.TellAll(notes)
	}
	return nil
}

// LogOut deletes a profile's tokens.
func (l *Launcher) LogOut(ctx context.Context, profile string) error {
	p, err := l.PlanAlone(profile, config.Flags{})
	if err != nil {
		return err
	}
	_, r, err := l.storedLogin(ctx, p)
	if err != nil {
		return err
	}
	stored := store.Of(l.Dirs, profile)
	_, release, err := stored.Outbox() // a login that was killed may have left tokens there
	if err != nil {
		return err
	}
	defer release()
	if len(r.Credentials) == 0 {
		cli.Tell(profile + " has no login")
		return nil
	}
	if err := stored.Update(ctx, func(r *store.Record) { clear(r.Credentials) }); err != nil {
		return err
	}
	cli.Tell("deleted the login of " + profile)
	return nil
}
