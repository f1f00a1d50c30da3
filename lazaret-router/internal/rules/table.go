package rules

import (
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"lazaret/policy/egress"
)

const (
	portDNS = 53
	// elementsPerMessage keeps a set's elements within the 16-bit length of a netlink attribute.
	elementsPerMessage = 500
	// portsPerTransaction is how many ports have rules that fit in the socket's buffer beside all the others.
	portsPerTransaction = 4
	// logRate and logBurst bound the refusals that the kernel reports, in packets a second.
	logRate, logBurst = 100, 200
)

// beforeReassembly is ahead of the hook that joins fragments, at -400, so that a forged one joins no other peer's.
var beforeReassembly = nftables.ChainPriorityRef(-450)

const tcp, udp = unix.IPPROTO_TCP, unix.IPPROTO_UDP

// transaction is what writeTable needs of an nftables.Conn.
type transaction interface {
	AddTable(*nftables.Table) *nftables.Table
	AddChain(*nftables.Chain) *nftables.Chain
	AddRule(*nftables.Rule) *nftables.Rule
	AddSet(*nftables.Set, []nftables.SetElement) error
	SetAddElements(*nftables.Set, []nftables.SetElement) error
	Flush() error
}

type table struct {
	conn  transaction
	table *nftables.Table
	err   error
}

func installTable(c Config, logged bool) error {
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return err
	}
	// Closing waits for an RCU grace period, tens of milliseconds that the launch need not share.
	defer func() { go conn.CloseLasting() }() //nolint:errcheck // nothing is left to send
	return writeTable(conn, c, logged)
}

// writeTable may take several transactions, as nothing runs inside yet and the link is still down.
// docs/review/router.md shows the result in nft's syntax.
func writeTable(conn transaction, c Config, logged bool) error {
	t := &table{conn: conn, table: conn.AddTable(&nftables.Table{Family: nftables.TableFamilyINet, Name: "lazaret"})}
	t.writeEntry()
	t.writeTranslation(c)
	judge := t.writeJudge(c, logged)

	forward := t.filter("forward", nftables.ChainHookForward, nftables.ChainPriorityFilter)
	t.rule(forward, fromPeers(), toPeers(), accept())
	t.rule(forward, fromPeers(), goTo(judge)) // every packet, whatever came before it
	t.rule(forward, known(), accept())

	input := t.filter("input", nftables.ChainHookInput, nftables.ChainPriorityFilter)
	t.rule(input, fromPeers(), to(only(egress.Hub4)), over(tcp), accept()) // the router, and the keeper's host_ports
	t.rule(input, fromPeers(), to(only(egress.Hub4)), over(udp), toPort(c.DNSPort), accept())
	t.rule(input, fromPeers(), goTo(judge)) // what has no route to the link comes here
	t.rule(input, known(), accept())

	output := t.filter("output", nftables.ChainHookOutput, nftables.ChainPriorityFilter)
	t.rule(output, known(), accept())
	t.rule(output, inState(expr.CtStateBitINVALID), drop())
	t.rule(output, toPeers(), ownedBy(0), over(tcp), accept()) // the keeper, for published ports
	const solicitation, advertisement = 135, 136
	for _, kind := range []byte{solicitation, advertisement} { // with the link: a peer's never get this far
		t.rule(input, icmp(unix.IPPROTO_ICMPV6, kind), accept())
		t.rule(output, icmp(unix.IPPROTO_ICMPV6, kind), accept())
	}
	for _, in := range t.sets("by_name", c.Policy.ByName) {
		t.rule(output, toLink(), over(tcp), in, accept())
	}
	t.rule(output, toLink(), goTo(judge))

	if t.err != nil {
		return t.err
	}
	return conn.Flush()
}

// writeEntry drops what a peer could send only with a raw socket. From here on, a source address proves its veth.
func (t *table) writeEntry() {
	sources := t.filter("sources", nftables.ChainHookPrerouting, beforeReassembly)
	t.rule(sources, notFromPeers(), accept())
	for peer := range egress.Peers {
		t.rule(sources, fromPeer(peer), from(egress.Peer4(peer)), accept())
		t.rule(sources, fromPeer(peer), from(egress.Peer6(peer)), accept())
	}

	protocols := t.filter("protocols", nftables.ChainHookPrerouting, nftables.ChainPriorityMangle)
	t.rule(protocols, notFromPeers(), accept())
	t.rule(protocols, inState(expr.CtStateBitINVALID), drop()) // it would not be translated
	t.rule(protocols, over(tcp), accept())
	t.rule(protocols, over(udp), accept())
	const echo4, reply4, echo6, reply6 = 8, 0, 128, 129
	t.rule(protocols, icmp(unix.IPPROTO_ICMP, echo4), accept())
	t.rule(protocols, icmp(unix.IPPROTO_ICMP, reply4), accept())
	t.rule(protocols, icmp(unix.IPPROTO_ICMPV6, echo6), accept())
	t.rule(protocols, icmp(unix.IPPROTO_ICMPV6, reply6), accept())
}

// writeTranslation leads names to the router, and gives all that leaves the one address that the link knows.
func (t *table) writeTranslation(c Config) {
	names := t.translation("names", nftables.ChainHookPrerouting, nftables.ChainPriorityNATDest)
	for _, protocol := range []byte{udp, tcp} {
		t.rule(names, fromPeers(), to(only(egress.Resolver)), over(protocol), toPort(portDNS), redirect(c.DNSPort))
	}
	t.rule(names, fromPeers(), to(egress.Synthetic), over(tcp), redirect(c.ProxyPort))

	leave := t.translation("leave", nftables.ChainHookPostrouting, nftables.ChainPriorityNATSource)
	t.rule(leave, toLink(), rewriteSource(egress.Guest4.Addr()))
	t.rule(leave, toLink(), rewriteSource(egress.Guest6.Addr()))
}

// writeJudge returns the chain that applies the address rules.
func (t *table) writeJudge(c Config, logged bool) *nftables.Chain {
	bounce := t.chain("bounce")
	t.rule(bounce, over(tcp), reject(unix.NFT_REJECT_TCP_RST, 0))
	// gVisor's UDP heeds no other code.
	t.rule(bounce, reject(unix.NFT_REJECT_ICMPX_UNREACH, unix.NFT_REJECT_ICMPX_PORT_UNREACH))

	refuse := t.chain("refuse")
	if logged {
		t.rule(refuse, report())
	}
	t.rule(refuse, goTo(bounce))

	allow := t.chain("allow")
	t.rule(allow, toLink(), accept())
	t.rule(allow, goTo(bounce)) // the link has died

	judge := t.chain("judge")
	if c.Policy.Mode != egress.Default { // a resolver inside allow_egress would carry any name out
		t.rule(judge, over(udp), toPort(portDNS), goTo(refuse))
		t.rule(judge, over(tcp), toPort(portDNS), goTo(refuse))
	}
	for _, in := range t.sets("direct", c.Policy.Direct) {
		t.rule(judge, in, goTo(allow))
	}
	for _, port := range c.Policy.Ports {
		for _, protocol := range []byte{udp, tcp} {
			t.rule(judge, to(only(port.Addr())), over(protocol), toPort(port.Port()), goTo(allow))
		}
		if len(c.Policy.Ports) > portsPerTransaction && t.err == nil {
			t.err = t.conn.Flush()
		}
	}
	t.rule(judge, goTo(refuse))
	return judge
}

func (t *table) chain(name string) *nftables.Chain {
	return t.conn.AddChain(&nftables.Chain{Table: t.table, Name: name})
}

// filter drops what no rule accepts.
func (t *table) filter(name string, hook *nftables.ChainHook, priority *nftables.ChainPriority) *nftables.Chain {
	policy := nftables.ChainPolicyDrop
	return t.conn.AddChain(&nftables.Chain{
		Table: t.table, Name: name, Type: nftables.ChainTypeFilter, Hooknum: hook, Priority: priority, Policy: &policy,
	})
}

func (t *table) translation(name string, hook *nftables.ChainHook, priority *nftables.ChainPriority) *nftables.Chain {
	return t.conn.AddChain(&nftables.Chain{
		Table: t.table, Name: name, Type: nftables.ChainTypeNAT, Hooknum: hook, Priority: priority,
	})
}

func (t *table) rule(chain *nftables.Chain, parts ...[]expr.Any) {
	t.conn.AddRule(&nftables.Rule{Table: t.table, Chain: chain, Exprs: slices.Concat(parts...)})
}

// sets makes a set for each family, and returns a test of the destination against each.
func (t *table) sets(name string, addresses egress.Addresses) [][]expr.Any {
	var elements4, elements6 []nftables.SetElement
	for _, r := range addresses.Ranges() {
		elements := &elements4
		if r.First.Is6() {
			elements = &elements6
		}
		*elements = append(*elements, nftables.SetElement{Key: r.First.AsSlice()})
		if end := r.Last.Next(); end.IsValid() { // a range that reaches the last address has no end
			*elements = append(*elements, nftables.SetElement{Key: end.AsSlice(), IntervalEnd: true})
		}
	}
	return [][]expr.Any{
		slices.Concat(destination(true), t.set(name+"4", nftables.TypeIPAddr, elements4)),
		slices.Concat(destination(false), t.set(name+"6", nftables.TypeIP6Addr, elements6)),
	}
}

func (t *table) set(name string, key nftables.SetDatatype, elements []nftables.SetElement) []expr.Any {
	set := &nftables.Set{Table: t.table, Name: name, KeyType: key, Interval: true}
	err := t.conn.AddSet(set, nil)
	for chunk := range slices.Chunk(elements, elementsPerMessage) {
		if err == nil {
			err = t.conn.SetAddElements(set, chunk)
		}
		if err == nil && len(elements) > elementsPerMessage { // a transaction must fit in the socket's buffer
			err = t.conn.Flush()
		}
	}
	if err != nil {
		t.err = err
	}
	return []expr.Any{&expr.Lookup{SourceRegister: register, SetName: set.Name, SetID: set.ID}}
}
