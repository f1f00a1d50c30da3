package sidecar

import (
	"errors"
	"fmt"
	"net/netip"
	"sync"

	"lazaret/internal/escape"
	"lazaret/internal/event"
	"lazaret/internal/routerwire"
	"lazaret/policy/egress"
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
func (r *refusals) add(untrusted routerwire.Refusal) error {
	e, err := explain(untrusted, r.origin.Profile, r.mode)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.counts[e] > 0:
		r.counts[e]++
	case len(r.order) < maxRefusals:
		r.order, r.counts[e] = append(r.order, e), 1
		r.log(event.Event{Kind: event.Connection, Action: e.action, Subject: e.subject, Reason: e.reason, Hint: e.fix})
	default:
		if r.unlisted++; r.unlisted == 1 {
			r.log(event.Event{Kind: event.Connection, Action: event.Refused, Reason: "too many different refusals; from here on they are only counted"})
		}
	}
	return nil
}

// log goes on if the disk is full: the connection was refused all the same.
func (r *refusals) log(e event.Event) {
	e.Origin = r.origin
	_ = event.Append(r.logFile, e)
}

// summary returns the closing lines, and logs how many refusals have no record of their own.
func (r *refusals) summary() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var lines []string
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
		if e.fix != "" {
			line += "\n" + e.fix
		}
		lines = append(lines, line)
	}
	if unshown > 0 {
		lines = append(lines, fmt.Sprintf("refused %d more; see: lazaret-launch log", unshown))
	}
	if r.unlisted > 0 {
		r.log(event.Event{Kind: event.Connection, Action: event.Refused, Reason: "refusals with no record of their own", Count: unrecorded})
	}
	return lines
}

// explanation is a refusal in the user's terms. All of it is safe to print.
type explanation struct {
	action, subject, reason, fix string
}

func explain(r routerwire.Refusal, profile, mode string) (explanation, error) {
	if name, err := egress.ParseName(r.Name); r.Name != "" && (err != nil || name != r.Name) || r.Addr.Zone() != "" {
		return explanation{}, errors.New("its report holds no valid name or address")
	}
	e := explanation{action: event.Refused, subject: subject(r)}
	detail := escape.Text(r.Detail[:min(len(r.Detail), maxDetail)])
	allow := func(key string, value fmt.Stringer) string {
		return fmt.Sprintf("to allow it, add under [profiles.%s]: %s = [%q]", profile, key, value)
	}
	allowName := allow("allow_domains", egress.DomainFor(r.Name, r.Port))
	switch {
	case r.Name == "" && (r.Reason != routerwire.Address || !r.Addr.IsValid()):
		return explanation{}, errors.New("its report names no destination")
	case mode == egress.None:
		e.reason, e.fix = `the profile has egress = "none"`, fmt.Sprintf(`to allow it, set under [profiles.%s]: egress = "default"`, profile)
	case r.Reason == routerwire.Address:
		var allowable bool
		if e.reason, allowable = whyAddress(r, mode); allowable {
			e.fix = allow("allow_egress", r.Addr)
		}
	case r.Reason == routerwire.NotListed:
		e.reason, e.fix = "it is not in allow_domains", allowName
	case r.Reason == routerwire.Denied:
		e.reason, e.fix = "you denied it", allowName
	case r.Reason == routerwire.NoApprover:
		e.reason, e.fix = "no lazaret-approve was running to ask", allowName
	case r.Reason == routerwire.Unanswered:
		e.reason, e.fix = "nobody answered in lazaret-approve", allowName
	case r.Reason == routerwire.Mismatch && detail == "":
		e.reason = "the connection gave no name in SNI or Host"
	case r.Reason == routerwire.Mismatch:
		e.reason = "the connection gave another name in SNI or Host: " + detail
	case r.Reason == routerwire.Malformed:
		e.reason = "the connection's name cannot be checked: " + detail
	case r.Reason == routerwire.Busy:
		e.reason = "the sandbox has too many " + detail
	case r.Reason == routerwire.Failure:
		e.action, e.reason = event.Failed, detail
	default:
		return explanation{}, errors.New("its report gives an unknown reason")
	}
	return e, nil
}

func subject(r routerwire.Refusal) string {
	text := r.Name
	if text == "" {
		text = netip.AddrPortFrom(r.Addr, r.Port).String()
	} else if r.Port != 0 {
		text = fmt.Sprintf("%s:%d", r.Name, r.Port)
	}
	if r.UDP {
		text += "/udp"
	}
	return text
}

// whyAddress also says whether an entry of allow_egress would help.
func whyAddress(r routerwire.Refusal, mode string) (reason string, allowable bool) {
	const portDNS = 53
	switch {
	case r.Name != "" && r.UDP:
		return "only TCP is carried by name", false
	case r.Name != "" && egress.Reserved(r.Addr):
		return fmt.Sprintf("it resolves to %s, which no sandbox may reach", r.Addr), false
	case r.Name != "":
		return fmt.Sprintf("it resolves to %s, which the address rules deny", r.Addr), true
	case egress.Reserved(r.Addr):
		return "no sandbox may reach that address", false
	case r.Port == portDNS && mode != egress.Default:
		return fmt.Sprintf("with egress = %q, DNS goes only to the resolver in /etc/resolv.conf", mode), false
	}
	return "the address rules deny it", true
}
