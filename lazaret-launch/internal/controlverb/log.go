package controlverb

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"lazaret/internal/escape"
	"lazaret/internal/fail"
	"lazaret/internal/state/audit"
	"lazaret/internal/state/audit/auditlog"
	"lazaret/internal/state/event"
	"lazaret/lazaret-launch/internal/cli"
	"lazaret/lazaret-launch/internal/proto/launchcontrol"
)

func (v view) log(ctx context.Context, heads []string, flags launchcontrol.Flags) error {
	if flags.Verify {
		return verifyLog(v.Dirs.AuditLog(), heads, flags.JSON)
	}
	return printLog(ctx, v.Dirs.AuditLog(), flags.JSON, flags.Follow)
}

func printLog(ctx context.Context, path string, asJSON, follow bool) error {
	out, records := bufio.NewWriter(os.Stdout), 0
	show := func(entry auditlog.Entry[event.Event]) (err error) {
		records++
		if asJSON {
			// Escaping changes only a line that was tampered with.
			_, err = fmt.Fprintln(out, escape.Text(string(entry.Line)))
		} else {
			_, err = fmt.Fprintln(out, logLine(entry.Record))
		}
		return err
	}
	offset, err := auditlog.Read(path, 0, show)
	if err = errors.Join(err, out.Flush()); err != nil || !follow {
		if err == nil && records == 0 && !asJSON {
			cli.Tell("the audit log is empty")
		}
		return err
	}
	return auditlog.Follow(ctx, path, offset, func(entry auditlog.Entry[event.Event]) error {
		return errors.Join(show(entry), out.Flush())
	})
}

func logLine(e event.Event) string {
	var details []string
	add := func(when bool, format, value string) {
		if when {
			details = append(details, fmt.Sprintf(format, value))
		}
	}
	add(e.Count > 1, "%s times", fmt.Sprint(e.Count))
	if e.ExitCode != nil {
		add(true, "exit %s", fmt.Sprint(*e.ExitCode))
	}
	add(e.Rule != "", "rule: %s", e.Rule)
	add(e.Reason != "", "%s", e.Reason)
	add(e.Hint != "", "%s", e.Hint)
	add(e.Justification != "", "its reason: %s", escape.Quote(escape.Clip(e.Justification)))
	line := fmt.Sprintf("%s  %-8s  %-10s  %-10s  %s",
		e.Time.Local().Format(time.DateTime), e.Sandbox, e.Kind, e.Action, e.Subject)
	if len(details) > 0 {
		line += "  (" + strings.Join(details, "; ") + ")"
	}
	return escape.Text(strings.TrimSpace(line))
}

var hashForm = regexp.MustCompile(`^[0-9a-f]{64}$`)

// checkHead finds an earlier head in a chain that has been verified. The log may have grown since.
func checkHead(path, head string, now auditlog.Summary) error {
	if !hashForm.MatchString(head) {
		return cli.UsageError{Err: fail.New(escape.Quote(head)+" is not a head",
			"give all 64 digits that --verify printed")}
	}
	found := head == now.Head || head == audit.EmptyHead()
	_, err := auditlog.Read(path, 0, func(entry auditlog.Entry[struct{}]) error {
		found = found || entry.Link.Hash == head
		return nil
	})
	if err != nil || found {
		return err
	}
	return fail.New(fmt.Sprintf("the chain of %s does not hold the head %s", countRecords(now), head),
		"the log was cut, rewritten or replaced since that head was printed; keep a copy of "+path)
}

func countRecords(chain auditlog.Summary) string {
	if chain.Records == 1 {
		return "1 record"
	}
	return fmt.Sprint(chain.Records, " records")
}

func verifyLog(path string, earlierHeads []string, asJSON bool) error {
	summary, err := auditlog.Verify(path)
	if err != nil {
		if fail.HintOf(err) == "" {
			err = fail.Hint(err,
				"records from that line on cannot be trusted; keep the file, and move it aside to start a new chain")
		}
		return err
	}
	for _, head := range earlierHeads {
		if err := checkHead(path, strings.ToLower(head), summary); err != nil {
			return err
		}
	}
	switch {
	case asJSON:
		_, err = fmt.Printf(`{"records":%d,"torn":%d,"head":%q}`+"\n", summary.Records, summary.Torn, summary.Head)
	case summary.Records == 0:
		_, err = fmt.Println("ok: the audit log is empty")
	default:
		_, err = fmt.Printf("ok: the chain of %s is intact; its head is %s\n", countRecords(summary), summary.Head)
	}
	if summary.Torn > 0 {
		cli.Tell(fmt.Sprintf("warning: unfinished writes, as after a crash or a full disk: %d", summary.Torn))
	}
	return err
}
