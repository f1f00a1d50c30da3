package keeper

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/proto/keeperwork"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/setup"
)

// setupPart runs the project's set-up command, or brings its result, before anything else is mounted.
type setupPart struct {
	noSteps
	launch
	note  func(line string)
	setup *setup.Setup // nil if the project has none
}

func (p *setupPart) prepare(ctx context.Context) error {
	if p.plan.Setup == nil {
		return nil
	}
	imageID := p.image.ID
	if packages, err := os.Stat("/var/lib/dpkg/status"); imageID == "" && err == nil { // the host is the image
		imageID = packages.ModTime().UTC().String()
	}
	p.setup = &setup.Setup{Dirs: p.dirs, Plan: p.plan, Name: p.name, ImageID: imageID, Run: p.run, Note: p.note}
	return p.setup.Start(ctx)
}

func (p *setupPart) ready(context.Context) error {
	if p.setup == nil {
		return nil
	}
	return p.setup.Wait()
}

// report keeps the name until a copy that was cut off has stopped writing.
func (p *setupPart) report() []string {
	_ = p.ready(context.Background())
	return nil
}

// run is the launcher of the job's own keeper, which ends its sandbox if this one dies.
func (p *setupPart) run(ctx context.Context, job setup.Job) (time.Time, error) {
	process, err := order.SpawnWithin(p.dirs, p.tools)
	if err != nil {
		return time.Time{}, err
	}
	defer func() { _ = process.Close() }()
	defer context.AfterFunc(ctx, func() { _ = process.CloseWrite() })()
	o := order.Order{
		Task: order.Foreground, Dirs: p.dirs, Tools: p.tools, Plan: job.Plan, Image: p.image, Name: job.Name,
		Purpose: job.Purpose,
	}
	for _, word := range job.Plan.Command {
		o.Command.Argv = append(o.Command.Argv, []byte(word))
	}
	if err := process.Order(o); err != nil {
		return time.Time{}, err
	}
	started, last, err := p.follow(process)
	if err != nil {
		return started, fmt.Errorf("the set-up's keeper ended unexpectedly%s", process.LastWords())
	}
	if job.Purpose == keeperwork.ForCache { // its storage is about to go, so its teardown must be over
		_, _ = io.Copy(io.Discard, process.UnixConn)
	}
	switch {
	case last.Err() != nil:
		return started, fmt.Errorf("the set-up: %w", last.Err())
	case *last.Exit != 0:
		return started, fail.New(fmt.Sprintf("the set-up failed with status %d, so nothing was launched", *last.Exit),
			"its output is above; it has the image and the project, but no secret, login or service\n"+
				"to launch without it: --no-project-config")
	}
	return started, ctx.Err()
}

// follow shows the job's output, and returns its keeper's last reply.
func (p *setupPart) follow(process *order.Process) (started time.Time, last clientkeeper.Reply, err error) {
	var relays sync.WaitGroup
	defer relays.Wait()
	for last.Exit == nil {
		var streams []*os.File
		if last, streams, err = process.RecvFiles(); err != nil {
			return started, last, errors.Join(err, process.Close())
		}
		if len(streams) == 3 {
			started = time.Now().Add(-startSlack)
			wire.CloseAll(streams[0])
			relays.Go(func() { relayLines(streams[1], p.note) })
			relays.Go(func() { relayLines(streams[2], p.note) })
		}
		for _, line := range last.Notes {
			p.note(line)
		}
	}
	return started, last, nil
}

// startSlack is how much earlier than its report a command may have started.
const startSlack = 50 * time.Millisecond

// relayLines passes a command's output on as escaped lines. Of a flood, it passes the start and the end.
func relayLines(stream *os.File, note func(string)) {
	const maxLine, maxLines, maxTail = 2 << 10, 2000, 100
	defer wire.CloseAll(stream)
	var tail []string
	reader := bufio.NewReaderSize(stream, maxLine)
	for count := 0; ; count++ {
		line, _, err := reader.ReadLine()
		if err != nil {
			break
		}
		// A progress bar draws over itself.
		text := "| " + escape.Text(strings.ReplaceAll(string(line[bytes.LastIndexByte(line, '\r')+1:]), "\t", "    "))
		if count < maxLines {
			note(text)
		} else {
			tail = append(tail[max(0, len(tail)-maxTail):], text)
		}
	}
	if len(tail) > 0 {
		note("| ...\n" + strings.Join(tail, "\n"))
	}
}
