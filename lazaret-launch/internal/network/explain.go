package network

import (
	"errors"
	"fmt"
	"net/netip"

	"lazaret/internal/escape"
	"lazaret/internal/proto/routerkeeper"
	"lazaret/internal/state/event"
	"lazaret/policy/egress"
)

// The keys of a profile that can allow something.
const (
	keyMode      = "egress"
	keyDomains   = "allow_domains"
	keyAddresses = "allow_egress"
)

// whyUnlisted words the refusals of a name that allow_domains lacks.
var whyUnlisted = map[routerkeeper.Reason]string{
	routerkeeper.NotListed:  "it is not in allow_domains",
	routerkeeper.Denied:     "you denied it",
	routerkeeper.NoApprover: "no lazaret-approve was running to ask",
	routerkeeper.Unasked:    "lazaret-approve had too many requests, or could not write its log",
	routerkeeper.Unanswered: "nobody answered in lazaret-approve",
}

// explanation is a refusal in the user's terms. All of it is safe to print.
type explanation struct {
	action, subject, reason string
	key, entry              string // what would allow it, if anything
	domain                  string // what the approver could allow
}

func explain(r routerkeeper.Refusal, mode string) (explanation, error) {
	name, err := egress.ParseName(r.Name)
	badName := r.Name != "" && (err != nil || name != r.Name)
	if badName || r.Addr.Zone() != "" {
		return explanation{}, errors.New("its report holds no valid name or address")
	}
	e := explanation{action: event.Refused, subject: subject(r)}
	detail := escape.Text(r.Detail[:min(len(r.Detail), maxDetail)])
	narrowest, err := narrowestRule(r)
	switch {
	case err != nil:
		return explanation{}, err
	case r.Name == "" && (r.Reason != routerkeeper.Address || !r.Addr.IsValid()):
		return explanation{}, errors.New("its report names no destination")
	case mode == egress.None:
		e.reason, e.key, e.entry = `the profile has egress = "none"`, keyMode, egress.Default
	case r.Reason == routerkeeper.Address:
		var allowable bool
		if e.reason, allowable = whyAddress(r, mode); allowable {
			e.key, e.entry = keyAddresses, addressRule(r)
		}
	case whyUnlisted[r.Reason] != "":
		e.reason, e.key, e.entry = whyUnlisted[r.Reason], keyDomains, narrowest
	case r.Reason == routerkeeper.Upload:
		e.reason, e.key, e.entry = "it is download-only, and "+detail, keyDomains, narrowest
	case r.Reason == routerkeeper.Scope:
		e.reason = "it is open for a secret's sake, and " + detail
	case r.Reason == routerkeeper.Mismatch && detail == "":
		e.reason = "the connection gave no name in SNI or Host"
	case r.Reason == routerkeeper.Mismatch:
		e.reason = "the connection gave another name in SNI or Host: " + detail
	case r.Reason == routerkeeper.Malformed:
		e.reason = "the connection's name cannot be checked: " + detail
	case r.Reason == routerkeeper.Busy:
		e.reason = "the sandbox has too many " + detail
	case r.Reason == routerkeeper.Failure:
		e.action, e.reason = event.Failed, detail
	default:
		return explanation{}, errors.New("its report gives an unknown reason")
	}
	if e.key == keyDomains {
		e.domain = egress.DomainFor(r.Name, r.Port).String()
	}
	return e, nil
}

// narrowestRule returns an entry of allow_domains. Of a name that was refused whole, no request is known, so on the
// web's ports it is for downloads. An upload is then refused in its turn, with its method and path.
func narrowestRule(r routerkeeper.Refusal) (string, error) {
	domain := egress.DomainFor(r.Name, r.Port)
	if r.Rule == "" {
		forDownloads := r.Reason != routerkeeper.Upload && domain.Port == 0
		return egress.DomainRule{Domain: domain, DownloadOnly: forDownloads}.String(), nil
	}
	rule, err := egress.ParseDomainRule(r.Rule)
	if err != nil || rule.Domain != domain || len(r.Rule) > maxRule {
		return "", errors.New("its report holds no valid rule")
	}
	return rule.String(), nil
}

func addressRule(r routerkeeper.Refusal) string {
	if r.Port == 0 {
		return r.Addr.String()
	}
	return netip.AddrPortFrom(r.Addr, r.Port).String()
}

func subject(r routerkeeper.Refusal) string {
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
func whyAddress(r routerkeeper.Refusal, mode string) (reason string, allowable bool) {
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
