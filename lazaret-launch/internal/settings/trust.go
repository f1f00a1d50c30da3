package settings

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/state/dirs"
	"lazaret/internal/state/trust"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/config"
	"lazaret/lazaret-launch/internal/config/projectfile"
	"lazaret/lazaret-launch/internal/environment"
)

// RevokeTrust withdraws the trust in all of the project's files.
func (r *Reader) RevokeTrust() error {
	root, err := r.Project()
	if err != nil {
		return err
	}
	path := filepath.Join(root, config.ProjectFile)
	known, err := trust.Trusted(r.Dirs.State).Remove(path)
	agreed, revokeErr := projectfile.Store{StateDir: r.Dirs.State, Root: root}.Revoke()
	err = errors.Join(err, revokeErr)
	if dataRoot, rootErr := r.DataRoot(); rootErr == nil { // otherwise no launch can read it either
		applied, forgetErr := config.ForgetApplied(r.Dirs.State, dataRoot, root)
		known, err = known || applied, errors.Join(err, forgetErr)
	}
	if agreed && !known {
		cli.Tell("the files of this project's environment are no longer trusted")
	} else if known {
		cli.Tell(path + " is no longer trusted")
	} else if err == nil {
		cli.Tell(path + " was not trusted")
	}
	return err
}

// GrantTrust shows what the project's files would change, and asks unless yes is set.
func (r *Reader) GrantTrust(yes bool) error {
	l, err := r.userLayers()
	if err != nil {
		return err
	}
	file, err := config.ReadFile(l.projectFile())
	exists := !errors.Is(err, fs.ErrNotExist) // another layer may have the [project] section
	if exists && err != nil {
		return err
	}
	store := trust.Trusted(r.Dirs.State)
	last, known, err := store.Get(l.projectFile())
	if err != nil {
		return err
	}
	changed := exists && (!known || !bytes.Equal(last, file.Data))
	after, err := r.withProjectFile(l, file)
	if err != nil {
		return err
	}
	env, err := environment.Preview(context.Background(), after, l.Host)
	switch {
	case err != nil:
		return err
	case changed || len(env.Changed()) > 0:
	case exists:
		cli.Tell(file.Path + " is already trusted")
		return nil
	case after.HasProject():
		cli.Tell("the files of this project's environment are already trusted")
		return nil
	default:
		return fail.New("there is no "+l.projectFile(), "lazaret-launch init writes one")
	}
	names := env.Changed()
	if review := env.Review(); review != "" {
		cli.Tell(review)
	}
	if changed { // last, so that the other files cannot scroll its warnings away
		names = slices.Insert(names, 0, file.Path)
		if err := r.review(l.Config, file); err != nil {
			return err
		}
	}
	if err := cli.Confirm(yes, "Trust it?", names[0]+" was not trusted"); err != nil {
		return fail.Hint(err, "if the changes above are what you want, run: lazaret-launch trust --yes")
	}
	if changed {
		err = store.Put(file.Path, file.Data)
	}
	if err = errors.Join(err, env.Agree()); err == nil {
		cli.Tell("trusted " + strings.Join(names, ", "))
	}
	return err
}

// withProjectFile returns the configuration that a launch would have, if the project's file were trusted.
func (r *Reader) withProjectFile(l *Layers, project config.File) (*config.Config, error) {
	after := l.Clone()
	if err := after.Apply(project); err != nil {
		return nil, err
	}
	if r.ConfigFile == "" || sameFile(r.ConfigFile, project.Path) {
		return after, nil
	}
	named, err := r.readNamed()
	if err != nil {
		return nil, err
	}
	return after, after.Apply(named)
}

// addEnvironment completes p from the project's files, and asks about each that is not as the user agreed to it.
func addEnvironment(d dirs.Dirs, p *plan.Plan) error {
	env, err := environment.Read(context.Background(), d, p, false)
	switch {
	case err != nil:
		return withWayRound(err)
	case len(env.Changed()) == 0:
		return nil
	case cli.CanAsk():
		cli.Tell(env.Review())
		if cli.IsYes(cli.AskLine("Trust it? [y/N] ")) {
			return env.Agree()
		}
	}
	return withWayRound(env.Refusal())
}

// askAtLaunch reports whether file may be applied. With neither trust nor an error, the launch goes on without it.
func (r *Reader) askAtLaunch(beneath *config.Config, file config.File, trustedBefore bool) (bool, error) {
	cause := file.Path + " is not trusted"
	if trustedBefore {
		cause = file.Path + " has changed since you trusted it"
	}
	refusal := withWayRound(fail.New(cause, "review it with: lazaret-launch trust"))
	if !cli.CanAsk() {
		return false, refusal
	}
	if err := r.review(beneath, file); err != nil {
		return false, withWayRound(err)
	}
	switch answer := cli.AskLine("Trust it? [y]es, [i]gnore the file this time, [N]o: "); {
	case cli.IsYes(answer):
		err := trust.Trusted(r.Dirs.State).Put(file.Path, file.Data)
		return err == nil, err
	case answer == "i" || answer == "ignore":
		return false, nil
	}
	return false, refusal
}

func withWayRound(err error) error {
	return fail.Hint(err, strings.TrimLeft(fail.HintOf(err)+"\nto go on without the file, add --no-project-config",
		"\n"))
}

// review shows what trusting file would change. The file is applied to a copy, which is then thrown away. Its own
// text is not shown, because comments, padding and escapes could hide a setting there.
func (r *Reader) review(beneath *config.Config, file config.File) error {
	after := beneath.Clone()
	if err := after.Apply(file); err != nil {
		return err
	}
	before, heading := beneath, "is new to Lazaret. Trusting it changes these settings"
	if last, known, _ := trust.Trusted(r.Dirs.State).Get(file.Path); known {
		if earlier := beneath.Clone(); earlier.Apply(config.File{Path: file.Path, Data: last}) == nil {
			before, heading = earlier, "differs from the version that you trusted"
		}
	}
	lines := []string{escape.Text(file.Path) + " " + heading + ":", ""}
	var effects []string
	changes := config.Changes(before, after)
	for _, change := range changes {
		mark, sign := " ", "-"
		if change.Added {
			sign = "+"
		}
		if change.Effect != "" {
			mark, effects = "!", append(effects, "  it "+change.Effect)
		}
		lines = append(lines, fmt.Sprintf("%s %s %s: %s", mark, sign, change.Key, change.Value))
	}
	if len(changes) == 0 {
		lines = append(lines, "  (no setting changes)")
	}
	if len(effects) > 0 { // last, so that no number of changes scrolls it away
		slices.Sort(effects)
		lines = append(append(lines, "", "Look closely at the lines marked with !, because"),
			slices.Compact(effects)...)
	}
	cli.Tell(strings.Join(lines, "\n"))
	return nil
}
