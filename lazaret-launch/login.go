package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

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

func loginCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "login <profile> [-- arguments...]",
		Short: "Log in to a profile's agent; the tokens stay on this machine",
		Long: "Run the agent's own login, in a sandbox that sees no project. Its tokens are kept outside every\n" +
			"sandbox, and those of the profile get stand-ins. Arguments that start with - go to the agent's command.",
		Args:              oneNameThenCommand("profile", "claude"),
		ValidArgsFunction: a.completeProfile,
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := a.planAlone(args[0], config.Flags{})
			if err != nil {
				return err
			}
			return a.logIn(cmd.Context(), p, args[1:])
		},
	}
}

func (a *app) logIn(ctx context.Context, p plan.Plan, words []string) error {
	agent, _, err := a.storedLogin(ctx, p)
	if err != nil {
		return err
	}
	stored := store.Of(a.dirs, p.Profile)
	outbox, release, err := stored.Outbox()
	if err != nil {
		return err
	}
	defer release()
	if p, err = agent.Plan(p, outbox, words); err != nil {
		return cli.UsageError{Err: err}
	}
	if err := a.launch(ctx, p, launchFlags{name: plan.SuffixedName(p.Profile, "-login")}); err != nil {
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
func (a *app) storedLogin(ctx context.Context, p plan.Plan) (login.Agent, store.Record, error) {
	agent, found := login.Find(p.Login)
	if !found {
		return agent, store.Record{}, fail.New("the profile "+p.Profile+" has no login that Lazaret can keep",
			"if it runs one of "+strings.Join(login.Names(), ", ")+`, name that, as in login = "claude"`)
	}
	chore := func(task order.Task) error {
		_, err := spawn.Chore(order.OfProfile(task, a.dirs, p, ""))
		return err
	}
	stored := store.Of(a.dirs, p.Profile)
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
func (a *app) offerLogin(ctx context.Context, p plan.Plan) error {
	if p.Login == "" {
		return nil
	}
	agent, r, err := a.storedLogin(ctx, p)
	if err != nil || len(r.Credentials) > 0 || r.Declined || agent.HasKey(p) {
		return err
	}
	if !cli.CanAsk() {
		cli.Tell(p.Profile + " has no key and no login; to log in: lazaret-launch login " + p.Profile)
		return nil
	}
	cli.Tell(p.Profile + " has no key and no login. A login is kept on this machine, outside every sandbox.")
	if answer := cli.AskLine("Log in now? [Y/n] "); answer != "" && !cli.IsYes(answer) {
		return store.Of(a.dirs, p.Profile).Update(ctx, func(r *store.Record) { r.Declined = true })
	}
	apart := *a // the project has no say in a login, and the launch goes on with its file
	alone, err := apart.planAlone(p.Profile, config.Flags{})
	if err != nil {
		return err
	}
	return apart.logIn(ctx, alone, nil)
}

// attachLogin gives a launch the stand-ins of its profile's login.
func (a *app) attachLogin(ctx context.Context, p *plan.Plan) error {
	if p.Login == "" {
		return nil
	}
	agent, r, err := a.storedLogin(ctx, *p)
	if err != nil {
		return err
	}
	seed, err := placeholder.Seed(a.dirs.State)
	if err == nil {
		cli.TellAll(agent.Attach(p, r, seed))
	}
	return err
}
