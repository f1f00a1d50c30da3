// Package routerkeeper is the protocol between a keeper and its router, on the socket that the router inherits.
//
// The keeper sends Setup, and the router answers with Ready or Failed. After that the router reads hostile bytes, so
// the keeper takes every message as hostile too. The router exits when the keeper's side closes.
package routerkeeper

import (
	"errors"
	"net/netip"
	"strconv"

	"lazaret/internal/proto/wire"
	"lazaret/policy/egress"
)

const (
	// ChannelFD is where the router finds the socket.
	ChannelFD = 3
	// UID is the router's user.
	UID = 65533
	// Interface is the link's name in the namespace.
	Interface = "tap0"
	// PeerPrefix starts the name of each veth there.
	PeerPrefix = "peer"
	// MTU is the largest that both slirp4netns and pasta take.
	MTU = 65520

	// MaxToRouter allows for the host's trust store, and a full Memory.
	MaxToRouter = 16 << 20
	// MaxToKeeper allows for a certificate that names many domains.
	MaxToKeeper = 64 << 10
	// MaxQueries, MaxTunnels and MaxLogins bound the calls that a router may have open.
	MaxQueries = 128
	MaxTunnels = 1024
	MaxLogins  = 256
	// MaxGrants bounds Memory.Granted.
	MaxGrants = 4096
)

// PeerInterface names the router's end of a peer's veth.
func PeerInterface(peer int) string { return PeerPrefix + strconv.Itoa(peer) }

// ToRouter holds one field.
type ToRouter struct {
	Setup    *Setup  `json:"setup,omitempty"`
	Result   *Result `json:"result,omitempty"`
	Approver bool    `json:"approver,omitempty"` // comes with a channel that replaces the last one
	Allow    string  `json:"allow,omitempty"`    // a domain that the user has allowed until the sandbox ends
}

// ToKeeper holds one field.
type ToKeeper struct {
	Ready   *Ready   `json:"ready,omitempty"`
	Failed  string   `json:"failed,omitempty"`
	Call    *Call    `json:"call,omitempty"`
	Refused *Refusal `json:"refused,omitempty"`
	// Named and Granted are for the Memory of the next router. Each is sent before the sandbox learns of it.
	Named   *Host  `json:"named,omitempty"`
	Granted string `json:"granted,omitempty"`
}

// Memory is what a router takes over from the one that it replaces, whose rules are in the kernel already.
type Memory struct {
	CA      []byte   `json:"ca"`
	CAKey   []byte   `json:"ca_key"`
	Named   []Host   `json:"named"`   // the addresses that stand for names, oldest first
	Granted []string `json:"granted"` // the domains that the user has allowed until the sandbox ends
}

// Setup is all that a router is told. It holds secrets.
type Setup struct {
	Version string        `json:"version"`
	Egress  egress.Config `json:"egress"`
	IPv6    bool          `json:"ipv6"`   // the host has it
	Search  []string      `json:"search"` // the host's search domains
	Hosts   []Host        `json:"hosts"`  // from the host's /etc/hosts
	Proxy   Proxy         `json:"proxy"`
	Secrets []Secret      `json:"secrets"`
	Roots   []byte        `json:"roots"`            // the host's trust store in PEM, if anything needs it
	Memory  *Memory       `json:"memory,omitempty"` // nil for a sandbox's first router
}

// Host is a name with a fixed address.
type Host struct {
	Name string     `json:"name"`
	Addr netip.Addr `json:"addr"`
}

// Proxy holds the host's proxy variables. The URLs have a scheme and a port.
type Proxy struct {
	HTTPS   string `json:"https"`
	HTTP    string `json:"http"`
	NoProxy string `json:"no_proxy"`
}

// Secret is a value and what stands for it in the sandbox.
type Secret struct {
	Placeholder string   `json:"placeholder"`
	Value       []byte   `json:"value"`
	Domains     []string `json:"domains"`

	// Login names a stored login, which has no Value. Any word that ends in Placeholder stands for its access token.
	Login   string `json:"login,omitempty"`
	Refresh string `json:"refresh,omitempty"` // the rule that the agent's requests for new tokens match
}

// Ready says that the rules are in and the router is confined.
type Ready struct {
	CA    []byte `json:"ca,omitempty"` // in PEM, if anything is decrypted
	CAKey []byte `json:"ca_key,omitempty"`
}

// Call asks for one of the three things that the router may have of the host. The keeper chooses the address.
type Call struct {
	Seq    uint64 `json:"seq"`
	Query  []byte `json:"query,omitempty"`  // a DNS message for the host's resolver
	Tunnel Tunnel `json:"tunnel,omitempty"` // a stream to one of the host's proxies

	Login *LoginCall `json:"login,omitempty"`
}

// LoginCall asks for a login's access token, or with Refresh for the answer to the agent's request.
type LoginCall struct {
	Slot    string   `json:"slot"`
	Refresh *Refresh `json:"refresh,omitempty"`
}

// Refresh is an agent's request to its vendor's token endpoint.
type Refresh struct {
	ContentType string `json:"content_type"`
	UserAgent   string `json:"user_agent"`
	Body        []byte `json:"body"`
}

// Tunnel names a field of Proxy.
type Tunnel string

// The tunnels.
const (
	TunnelHTTPS Tunnel = "https"
	TunnelHTTP  Tunnel = "http"
)

// Result answers a Call. A tunnel comes as a descriptor.
type Result struct {
	Seq    uint64 `json:"seq"`
	Answer []byte `json:"answer,omitempty"`
	Status int    `json:"status,omitempty"` // of HTTP, for a Refresh
	Error  string `json:"error,omitempty"`
}

// Refusal reports a lookup or a connection that did not go through.
type Refusal struct {
	Reason Reason     `json:"reason"`
	Name   string     `json:"name,omitempty"`
	Addr   netip.Addr `json:"addr,omitzero"`
	Port   uint16     `json:"port,omitempty"` // 0 for a lookup
	UDP    bool       `json:"udp,omitempty"`
	Detail string     `json:"detail,omitempty"`
	Rule   string     `json:"rule,omitempty"` // for Upload: the narrowest entry that would take the request
}

// Reason says why.
type Reason string

// The reasons.
const (
	Address    Reason = "address"     // the address rules deny Addr, which Name resolved to if it is set
	NotListed  Reason = "not_listed"  // no entry allows the name, or this port of it
	Denied     Reason = "denied"      // the user said no
	NoApprover Reason = "no_approver" // nobody could be asked
	Unasked    Reason = "unasked"     // the approver could not take the question
	Unanswered Reason = "unanswered"  // nobody answered in time
	Mismatch   Reason = "mismatch"    // SNI or Host held Detail instead of Name
	Malformed  Reason = "malformed"   // the name in the stream could not be checked
	Upload     Reason = "upload"      // the name is download-only, and Detail says what it does not take
	Scope      Reason = "scope"       // the same, for a name that is open for a secret's sake
	Busy       Reason = "busy"        // the limit on Detail was reached
	Failure    Reason = "failure"     // it was allowed, but failed
)

// ErrBusy is the error of a lookup that was never made. Unlike one that failed, it says nothing of the name.
var ErrBusy = errors.New("too many lookups are waiting for the host's resolver")

// The two ends of the channel.
type (
	KeeperEnd = wire.Conn[ToKeeper, ToRouter]
	RouterEnd = wire.Conn[ToRouter, ToKeeper]
)
