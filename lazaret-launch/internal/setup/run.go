package setup

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/plan"
	"lazaret/internal/proto/clientkeeper"
	"lazaret/internal/proto/wire"
	"lazaret/lazaret-launch/internal/order"
	"lazaret/lazaret-launch/internal/order/spawn"
	"lazaret/lazaret-launch/internal/setup/results"
)

// script runs the command. The root itself is no layer, so it then copies out the directories that are new there.
const script = `before=$(echo /* /.[!.]*)
sh -c "$1" || exit
for new in /* /.[!.]*; do
	case " $before " in *" $new "*) continue ;; esac
	if [ -d "$new" ] && [ ! -L "$new" ]; then
		cp -a "$new" ` + results.Arrivals + ` || exit
	elif [ -e "$new" ]; then
		echo "lazaret: $new is not kept; at the top of the root, only directories are" >&2
	fi
done`

var errFailed = errors.New("the set-up failed")

// job is the order for one run of the command.
func (l *launch) job(p plan.Plan, purpose plan.Purpose) order.Order {
	job := l.order
	job.Task, job.Plan, job.Purpose, job.FromTask = order.Foreground, p, purpose, false
	job.Command = clientkeeper.Command{}
	for _, word := range []string{"sh", "-c", script, "setup", p.Setup.Command} {
		job.Command.Argv = append(job.Command.Argv, []byte(word))
	}
	return job
}

// run returns when the job's sandbox is dead. Its keeper ends it if this process dies.
func run(ctx context.Context, job order.Order, note func(string)) error {
	process, err := spawn.Keeper(job.Dirs, job.Tools)
	if err != nil {
		return err
	}
	defer func() { _ = process.Close() }()
	defer context.AfterFunc(ctx, func() { _ = process.CloseWrite() })()
	if err := process.Order(job); err != nil {
		return err
	}
	switch last, err := follow(process, note); {
	case err != nil:
		return fmt.Errorf("the set-up's keeper ended unexpectedly%s", process.LastWords())
	case last.Err() != nil:
		return fmt.Errorf("the set-up: %w", last.Err())
	case *last.Exit != 0:
		return fail.Hint(fmt.Errorf("%w with status %d, so nothing was launched", errFailed, *last.Exit),
			"its output is above; it has the project and its services, but none of your variables or logins\n"+
				"to launch without it: --no-setup")
	}
	return ctx.Err()
}

// follow shows the job's output, and returns its keeper's last reply.
func follow(process *spawn.Process, note func(string)) (last clientkeeper.Reply, err error) {
	var relays sync.WaitGroup
	defer relays.Wait()
	var saying sync.Mutex
	say := func(line string) {
		saying.Lock()
		defer saying.Unlock()
		note(line)
	}
	for last.Exit == nil {
		var streams []*os.File
		if last, streams, err = process.RecvFiles(); err != nil {
			return last, errors.Join(err, process.Close())
		}
		if len(streams) == 3 {
			wire.CloseAll(streams[0])
			relays.Go(func() { relayLines(streams[1], say) })
			relays.Go(func() { relayLines(streams[2], say) })
		}
		for _, line := range last.Notes {
			say(line)
		}
	}
	return last, nil
}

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
		text := "| " + escape.Output(string(line[bytes.LastIndexByte(line, '\r')+1:]))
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
