package network

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/state/event"
)

// refusals writes each distinct refusal to the audit log once, up to a limit, and counts the rest.
type refusals struct {
	origin  event.Origin
	mode    string
	logFile string

	mu       sync.Mutex
	order    []explanation
	counts   map[explanation]int
	unlisted int // those that came after the limit
}

func newRefusals(c Config) *refusals {
	return &refusals{origin: c.Origin, mode: c.Egress.Mode, logFile: c.Dirs.AuditLog(), counts: map[explanation]int{}}
}

// add returns an error only for a report that an honest router would not send.
func (r *refusals) add(untrusted routerkeeper.Refusal) error {
	e, err := explain(untrusted, r.mode)
	if err != nil {
		return err
	}
	r.count(e)
	return nil
}

func (r *refusals) count(e explanation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.counts[e] > 0:
		r.counts[e]++
	case len(r.order) < maxRefusals:
		r.order, r.counts[e] = append(r.order, e), 1
		r.log(event.Event{
			Action: e.action, Subject: e.subject, Reason: e.reason, Hint: r.fix(e.key, e.entry), Domain: e.domain,
		})
	default:
		r.unlisted++
		if r.unlisted == 1 {
			const reason = "too many different refusals; from here on they are only counted"
			r.log(event.Event{Action: event.Refused, Reason: reason})
		}
	}
}

// log goes on if the disk is full: the connection was refused all the same.
func (r *refusals) log(e event.Event) {
	e.Origin, e.Kind = r.origin, event.Connection
	_ = event.Append(r.logFile, e)
}

// summary returns the closing lines, and logs how many refusals have no record of their own.
func (r *refusals) summary() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var lines []string
	entries := map[string][]string{}
	unrecorded, unshown := r.unlisted, r.unlisted
	for i, e := range r.order {
		unrecorded += r.counts[e] - 1
		if i >= maxShown {
			unshown += r.counts[e]
			continue
		}
		line := fmt.Sprintf("refused %s: %s", e.subject, e.reason)
		if e.action == event.Failed {
			line = fmt.Sprintf("could not reach %s: %s", e.subject, e.reason)
		}
		lines = append(lines, line)
		if !slices.Contains(entries[e.key], e.entry) {
			entries[e.key] = append(entries[e.key], e.entry)
		}
	}
	if unshown > 0 {
		lines = append(lines, fmt.Sprintf("refused %d more; see: lazaret-launch log", unshown))
	}
	for _, key := range []string{keyMode, keyDomains, keyAddresses} {
		if entries[key] != nil {
			lines = append(lines, r.fix(key, entries[key]...))
		}
	}
	if r.unlisted > 0 {
		r.log(event.Event{Action: event.Refused, Reason: "refusals with no record of their own", Count: unrecorded})
	}
	return lines
}

// fix returns the line of configuration that adds entries to key. "..." keeps what a lower layer has, such as a
// built-in profile.
func (r *refusals) fix(key string, entries ...string) string {
	switch key {
	case "":
		return ""
	case keyMode:
		return fmt.Sprintf("to allow, set under [profiles.%s]: %s = %q", r.origin.Profile, key, entries[0])
	}
	return fmt.Sprintf(`to allow, add under [profiles.%s]: %s = ["...", %s]`, r.origin.Profile, key, quoted(entries))
}

func quoted(entries []string) string { return `"` + strings.Join(entries, `", "`) + `"` }
