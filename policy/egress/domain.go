package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The ports of a domain rule that names none.
const (
	PortHTTP  = 80
	PortHTTPS = 443
)

const (
	maxName  = 253
	maxLabel = 63
)

// ParseName returns a host name in lower case and without a final dot. The result is safe to print.
func ParseName(untrusted string) (string, error) {
	if strings.ContainsFunc(untrusted, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return "", errors.New("it has characters outside ASCII; write the name in its xn-- form")
	}
	name := strings.ToLower(strings.TrimSuffix(untrusted, "."))
	if len(name) > maxName {
		return "", fmt.Errorf("it is longer than %d characters", maxName)
	}
	var label string
	for label = range strings.SplitSeq(name, ".") {
		if label == "" || len(label) > maxLabel {
			return "", fmt.Errorf("each part between dots must have 1 to %d characters", maxLabel)
		}
		if strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" || label[0] == '-' {
			return "", errors.New("a name has only letters, digits, '-', '_' and dots, and no part starts with '-'")
		}
	}
	// inet_aton, and so many a proxy, reads 127.1 and 0x7f000001 as addresses.
	hex, isHex := strings.CutPrefix(label, "0x")
	if strings.Trim(label, "0123456789") == "" || isHex && strings.Trim(hex, "0123456789abcdef") == "" {
		return "", errors.New("it ends in a number; addresses go in allow_egress")
	}
	if label == "localhost" {
		return "", errors.New("localhost is the sandbox itself")
	}
	return name, nil
}

// Domain is one entry of allow_domains.
type Domain struct {
	Name     string
	Wildcard bool   // every name below Name, at any depth, but not Name itself
	Port     uint16 // 0: PortHTTP and PortHTTPS
}

// ParseDomain reads "example.com", "*.example.com" or either with ":8443".
func ParseDomain(text string) (Domain, error) {
	d, err := parseDomain(text)
	if err != nil {
		return Domain{}, fmt.Errorf("%q is not a domain: %w", text, err)
	}
	return d, nil
}

func isDomain(text string) bool {
	_, err := parseDomain(text)
	return err == nil
}

func parseDomain(text string) (d Domain, err error) {
	address, _, hasSlash := strings.Cut(text, "/")
	if _, err := netip.ParseAddr(address); err == nil || strings.HasPrefix(text, "[") {
		return d, errors.New("addresses go in allow_egress")
	}
	if hasSlash {
		return d, errors.New("give the host name alone, with no scheme or path")
	}
	host, port, hasPort := strings.Cut(text, ":")
	if hasPort {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return d, errors.New("the port must be a number from 1 to 65535")
		}
		d.Port = uint16(number)
	}
	if host == "*" {
		return d, errors.New(`to allow every name, set egress = "default"`)
	}
	host, d.Wildcard = strings.CutPrefix(host, "*.")
	if strings.Contains(host, "*") || strings.HasPrefix(host, ".") {
		return d, errors.New("a wildcard has the form *.example.com")
	}
	d.Name, err = ParseName(host)
	return d, err
}

// DomainFor returns the entry that a user would write to allow a connection. Port 0 stands for a lookup.
func DomainFor(name string, port uint16) Domain {
	if port == PortHTTP || port == PortHTTPS {
		port = 0
	}
	return Domain{Name: name, Port: port}
}

// String is the inverse of ParseDomain.
func (d Domain) String() string {
	text := d.Name
	if d.Wildcard {
		text = "*." + text
	}
	if d.Port != 0 {
		text += ":" + strconv.Itoa(int(d.Port))
	}
	return text
}

func (d Domain) hasName(name string) bool {
	if d.Wildcard {
		return strings.HasSuffix(name, "."+d.Name)
	}
	return name == d.Name
}

func (d Domain) hasPort(port uint16) bool {
	if d.Port == 0 {
		return port == PortHTTP || port == PortHTTPS
	}
	return port == d.Port
}

// Domains is a list of entries. Its methods take names that came from ParseName.
type Domains []Domain

// ParseDomains reads a list.
func ParseDomains(texts []string) (Domains, error) {
	domains := make(Domains, len(texts))
	for i, text := range texts {
		var err error
		if domains[i], err = ParseDomain(text); err != nil {
			return nil, err
		}
	}
	return domains, nil
}

// HasName reports whether some port of name is listed.
func (ds Domains) HasName(name string) bool {
	return slices.ContainsFunc(ds, func(d Domain) bool { return d.hasName(name) })
}

// Allows reports whether this port of name is listed.
func (ds Domains) Allows(name string, port uint16) bool {
	return slices.ContainsFunc(ds, func(d Domain) bool { return d.hasName(name) && d.hasPort(port) })
}
