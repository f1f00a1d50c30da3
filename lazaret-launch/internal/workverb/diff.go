package workverb

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/pager"
	"lazaret/lazaret-launch/internal/proto/launchreview"
	"lazaret/lazaret-launch/internal/workspace/review"
)

func (s scene) diff(ctx context.Context, operands []string, flags launchreview.Flags) error {
	selection, err := s.selection(append(operands, "")[1], flags.Only)
	if err != nil {
		return err
	}
	options := review.DiffOptions{Selection: selection, OnlyNew: flags.New, StatOnly: flags.Stat}
	view := &diffView{paged: !flags.NoPager && term.IsTerminal(int(os.Stdout.Fd()))}
	return view.show(clearingUp(ctx, func(ctx context.Context) error {
		return s.writeDiff(ctx, operands[0], options, view)
	}))
}

func (s scene) writeDiff(ctx context.Context, name string, options review.DiffOptions, view *diffView) error {
	subject, err := s.reviewSubject(name)
	if err != nil {
		return err
	}
	subject.Tell = view.tell
	r, err := review.Open(ctx, subject)
	if err != nil && options.Branch == "" && review.WasFolder(subject) {
		r = review.OpenFolder(subject)
	} else if err != nil {
		return err
	}
	defer r.Close()
	config := r.Config(ctx)
	if pager.WantsColour(config, term.IsTerminal(int(os.Stdout.Fd())), os.Getenv) {
		options.Colours = r.Colours(ctx, config)
	}
	out := pager.NewOutput(ctx, view.open(pager.Command(config, os.LookupEnv), s.Dirs.State))
	return out.Explain(r.Diff(ctx, out, options))
}

// diffView holds a diff, and the messages that follow it, back for the pager.
type diffView struct {
	paged    bool
	command  string
	text     *os.File
	messages []string
}

// open returns where the diff is to be written.
func (v *diffView) open(command, dir string) io.Writer {
	if v.paged && command != "" {
		if text, err := pager.Spool(dir); err == nil { // without room for it, the diff is printed
			v.command, v.text = command, text
			return text
		}
	}
	return os.Stdout
}

func (v *diffView) tell(message string) {
	if v.text == nil {
		cli.Tell(message)
	} else {
		v.messages = append(v.messages, message)
	}
}

// show pages what there is even after an error, which is then printed last.
func (v *diffView) show(err error) error {
	if _, interrupted := errors.AsType[cli.ExitStatus](err); v.text == nil || interrupted {
		return err
	}
	keys := make(chan os.Signal, 1)
	signal.Notify(keys, syscall.SIGINT, syscall.SIGQUIT) // they are meant for the pager
	defer signal.Stop(keys)
	err = errors.Join(err, pager.Show(v.command, v.text, os.Stdout))
	for _, message := range v.messages {
		cli.Tell(message)
	}
	return err
}
