package egress

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// DomainRule is one entry of allow_domains or of a secret's domains, as written.
type DomainRule struct {
	Domain       Domain // zero for a Group
	Group        string // the name of a built-in list, such as Packages
	DownloadOnly bool   // its method is GET
	Method       string // any other method; "" for all
	Path         string // "" for all; with a final * it stands for the paths that start so
}

var methods = []string{"GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}

// ParseDomainRule reads what ParseDomain does, a built-in list such as "@packages", or a method, a domain and perhaps
// a path, as in "GET example.com/a/*".
func ParseDomainRule(text string) (DomainRule, error) {
	method := ""
	if words := strings.Fields(text); len(words) == 2 && isMethodList(words[0]) {
		method, text = strings.ToUpper(words[0]), words[1]
	}
	if method != "" && !slices.Contains(methods, method) {
		return DomainRule{}, fmt.Errorf("%q is not a method; give each rule one of %s. GET includes HEAD",
			method, strings.Join(methods, ", "))
	}
	if strings.HasPrefix(text, "@") {
		return parseGroup(method, text)
	}
	rule := DomainRule{DownloadOnly: method == "GET"}
	if !rule.DownloadOnly {
		rule.Method = method
	}
	host, path, hasPath := strings.Cut(text, "/")
	var err error
	switch {
	case !hasPath || !isDomain(host):
		rule.Domain, err = ParseDomain(text)
	case method == "":
		err = fmt.Errorf("%q has a path but no method; write %q, or the name alone", text, "GET "+text)
	default:
		rule.Domain, _ = ParseDomain(host)
		rule.Path, err = parsePath("/" + path)
	}
	if err != nil {
		return DomainRule{}, err
	}
	return rule, nil
}

func isMethodList(word string) bool {
	return strings.Trim(strings.ToUpper(word), "ABCDEFGHIJKLMNOPQRSTUVWXYZ,|/") == ""
}

func parseGroup(method, name string) (DomainRule, error) {
	switch {
	case groups[name] == nil:
		return DomainRule{}, fmt.Errorf("%q is not a built-in list; there is only %s",
			name, strings.Join(slices.Sorted(maps.Keys(groups)), ", "))
	case method != "" && method != "GET":
		return DomainRule{}, fmt.Errorf("%s is for downloads, and takes no %s", name, method)
	}
	return DomainRule{Group: name, DownloadOnly: true}, nil
}

// String is the inverse of ParseDomainRule.
func (r DomainRule) String() string {
	switch {
	case r.Domain == Domain{}:
		return cmp.Or(r.Group, Packages)
	case r.DownloadOnly:
		return "GET " + r.Domain.String() + r.Path
	case r.Method != "":
		return r.Method + " " + r.Domain.String() + r.Path
	}
	return r.Domain.String()
}

// Limited reports whether the rule takes only some requests.
func (r DomainRule) Limited() bool { return r.DownloadOnly || r.Method != "" }

// Rules is a list of entries, with those of each built-in list in its place.
type Rules []DomainRule

// ParseRules reads allow_domains, or a secret's domains.
func ParseRules(texts []string) (Rules, error) {
	var rules Rules
	for _, text := range texts {
		rule, err := ParseDomainRule(text)
		members := Rules{rule}
		if rule.Group != "" {
			members, err = ParseRules(groupRules(rule.Group))
		}
		if err != nil {
			return nil, err
		}
		rules = append(rules, members...)
	}
	return rules, nil
}

// ParseDomainRules reads allow_domains, and sorts its names into those that take any request and those that do not.
func ParseDomainRules(texts []string) (full, limited Domains, err error) {
	rules, err := ParseRules(texts)
	if err != nil {
		return nil, nil, err
	}
	full, limited = rules.Domains()
	return full, limited, nil
}

// Domains sorts the rules' names into those that take any request and those that do not.
func (rs Rules) Domains() (full, limited Domains) {
	full = Domains{}
	for _, rule := range rs {
		if rule.Limited() {
			limited = append(limited, rule.Domain)
		} else {
			full = append(full, rule.Domain)
		}
	}
	return full, limited
}

// Admit returns an error, which completes "it takes ...", unless some rule takes the request. For the few downloads
// that have a body, it returns the check that the body must pass before any of it is sent.
func (rs Rules) Admit(r Request) (BodyCheck, error) {
	here := slices.DeleteFunc(slices.Clone(rs), func(rule DomainRule) bool {
		return !rule.Domain.hasName(r.Name) || !rule.Domain.hasPort(cmp.Or(r.Port, PortHTTPS))
	})
	if slices.ContainsFunc(here, func(rule DomainRule) bool { return !rule.Limited() }) {
		return nil, nil
	}
	if r.overrides() {
		return nil, errors.New("takes no request that overrides its method or path")
	}
	here = slices.DeleteFunc(here, func(rule DomainRule) bool { return !hasPath(rule.Path, r.URL) })
	switch {
	case slices.ContainsFunc(here, func(rule DomainRule) bool { return rule.Method == r.ruleMethod() }):
		return nil, nil
	case slices.ContainsFunc(here, func(rule DomainRule) bool { return rule.DownloadOnly }):
		return admitDownload(r)
	}
	return nil, fmt.Errorf("takes no %.20s of %.100s", r.Method, r.URL.EscapedPath())
}

// RuleFor returns the narrowest entry that would take the request, or "" if none is narrower than its domain.
func RuleFor(r Request) string {
	const longest = 200
	method, path := r.ruleMethod(), r.URL.EscapedPath()
	if method == "HEAD" {
		method = "GET"
	}
	if len(path) > longest || strings.Contains(path, "*") {
		path = ""
	}
	rule, err := ParseDomainRule(method + " " + DomainFor(r.Name, r.Port).String() + path)
	if err != nil {
		return ""
	}
	if _, err := (Rules{rule}).Admit(r); err != nil {
		return ""
	}
	return rule.String()
}
