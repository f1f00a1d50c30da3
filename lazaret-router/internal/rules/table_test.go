package rules

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"net/netip"
	"slices"
	"testing"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/policy/egress"
)

// kernel keeps a table, and judges the first packet of a connection by it. tests/network does so with the real one.
type kernel struct {
	rules map[string][][]expr.Any
	sets  map[string][]nftables.SetElement
}

func (*kernel) AddTable(t *nftables.Table) *nftables.Table        { return t }
func (*kernel) AddChain(c *nftables.Chain) *nftables.Chain        { return c }
func (*kernel) AddSet(*nftables.Set, []nftables.SetElement) error { return nil }
func (*kernel) Flush() error                                      { return nil }

func (k *kernel) AddRule(r *nftables.Rule) *nftables.Rule {
	k.rules[r.Chain.Name] = append(k.rules[r.Chain.Name], r.Exprs)
	return r
}

func (k *kernel) SetAddElements(s *nftables.Set, elements []nftables.SetElement) error {
	k.sets[s.Name] = append(k.sets[s.Name], elements...)
	return nil
}

type attempt struct {
	to       string
	protocol byte
	in, out  string // interfaces; the router's own packets come in on none
	from     string // if not the sandbox's address
}

// hooks lists the chains that the packet meets.
func (a attempt) hooks() []string {
	switch {
	case a.in == "":
		return []string{"output"}
	case a.out == "":
		return []string{"sources", "protocols", "names", "input"}
	}
	return []string{"sources", "protocols", "names", "forward"}
}

// judge returns "accept", "redirect", "reject" or "drop".
func (k *kernel) judge(a attempt) string {
	for _, chain := range a.hooks() {
		verdict := k.run(chain, a)
		if verdict != "accept" && (verdict != "" || chain != "names") {
			return cmp.Or(verdict, "drop")
		}
	}
	return "accept"
}

// run returns "" at the chain's end.
func (k *kernel) run(chain string, a attempt) string {
	to := netip.MustParseAddrPort(a.to)
	family, network, from := byte(unix.NFPROTO_IPV4), append([]byte{0x45}, make([]byte, 11)...), egress.Peer4(0)
	if to.Addr().Is6() {
		family, network, from = unix.NFPROTO_IPV6, make([]byte, 8), egress.Peer6(0)
	}
	from = netip.MustParseAddr(cmp.Or(a.from, from.String()))
	network = slices.Concat(network, from.AsSlice(), to.Addr().AsSlice())
	transport := binary.BigEndian.AppendUint16([]byte{134, 0}, to.Port()) // as ICMPv6, a router advertisement
	name := func(text string) []byte { return append([]byte(text), make([]byte, unix.IFNAMSIZ)...) }
	metas := map[expr.MetaKey][]byte{
		expr.MetaKeyNFPROTO: {family}, expr.MetaKeyL4PROTO: {a.protocol}, expr.MetaKeySKUID: native(routerkeeper.UID),
		expr.MetaKeyIIFNAME: name(a.in), expr.MetaKeyOIFNAME: name(a.out),
	}
	headers := map[expr.PayloadBase][]byte{expr.PayloadBaseNetworkHeader: network, expr.PayloadBaseTransportHeader: transport}
	for _, rule := range k.rules[chain] {
		var value []byte
		for i, matches := 0, true; matches && i < len(rule); i++ {
			switch e := rule[i].(type) {
			case *expr.Meta:
				value = metas[e.Key]
			case *expr.Ct:
				value = native(expr.CtStateBitNEW)
			case *expr.Payload:
				value = slices.Clone(headers[e.Base][e.Offset:][:e.Len])
			case *expr.Bitwise:
				for at := range value {
					value[at] &= e.Mask[at]
				}
			case *expr.Cmp:
				matches = bytes.HasPrefix(value, e.Data) == (e.Op == expr.CmpOpEq)
			case *expr.Lookup:
				matches = k.holds(e.SetName, value)
			case *expr.Redir:
				return "redirect"
			case *expr.Reject:
				return "reject"
			case *expr.Verdict:
				if e.Kind == expr.VerdictGoto {
					return k.run(e.Chain, a)
				}
				return map[expr.VerdictKind]string{expr.VerdictAccept: "accept", expr.VerdictDrop: "drop"}[e.Kind]
			}
		}
	}
	return ""
}

func (k *kernel) holds(set string, key []byte) (inside bool) {
	for _, edge := range k.sets[set] {
		if bytes.Compare(edge.Key, key) <= 0 {
			inside = !edge.IntervalEnd
		}
	}
	return inside
}

func listedConfig(t *testing.T) Config {
	prefixes := func(texts ...string) (list []netip.Prefix) {
		for _, text := range texts {
			list = append(list, netip.MustParsePrefix(text))
		}
		return list
	}
	policy, err := egress.New(egress.Config{
		Mode: egress.Listed, DefaultAllow: prefixes("0.0.0.0/0", "::/0"), DefaultDeny: prefixes("10.0.0.0/8", "fc00::/7"),
		Allow:      prefixes("10.1.0.0/16"),
		AllowPorts: []netip.AddrPort{netip.MustParseAddrPort("10.2.0.1:5432"), netip.MustParseAddrPort("[fd12::1]:5432")},
	})
	if err != nil {
		t.Fatal(err)
	}
	return Config{Policy: policy, IPv6: true}
}

func TestTheTableJudgesAsThePolicyDoes(t *testing.T) {
	k := &kernel{rules: map[string][][]expr.Any{}, sets: map[string][]nftables.SetElement{}}
	if err := writeTable(k, listedConfig(t), true); err != nil {
		t.Fatal(err)
	}
	const box, service, link = "peer0", "peer1", routerkeeper.Interface
	named := netip.AddrPortFrom(egress.Synthetic.Addr().Next(), 443).String()
	for a, want := range map[attempt]string{
		{"203.0.113.1:443", tcp, box, link, ""}:  "reject",
		{"203.0.113.1:443", tcp, "", link, ""}:   "accept",
		{"[2001:db8::1]:443", tcp, "", link, ""}: "accept",
		{"203.0.113.1:443", udp, "", link, ""}:   "reject",
		{"10.0.0.1:443", tcp, "", link, ""}:      "reject",
		{"10.1.2.3:443", udp, box, link, ""}:     "accept",
		{"10.1.2.3:443", udp, box, "", ""}:       "reject", // the link has died
		{"10.1.2.3:53", udp, box, link, ""}:      "reject",
		{"10.2.0.1:5432", tcp, box, link, ""}:    "accept",
		{"[fd12::1]:5432", udp, box, link, ""}:   "accept",
		{"10.2.0.1:5433", tcp, box, link, ""}:    "reject",
		{"10.2.0.1:5433", tcp, "", link, ""}:     "reject",
		{"10.2.0.2:5432", tcp, box, link, ""}:    "reject",
		{"127.0.0.1:80", tcp, box, link, ""}:     "reject",
		{"198.19.64.53:53", udp, box, "", ""}:    "redirect",
		{named, tcp, box, "", ""}:                "redirect",
		{named, udp, box, "", ""}:                "reject",
		{named, tcp, "", link, ""}:               "reject",

		{"198.19.66.3:80", tcp, box, service, ""}:            "accept",
		{"198.19.66.1:80", tcp, box, "", ""}:                 "accept",
		{"198.19.66.1:80", tcp, service, "", "198.19.66.3"}:  "accept",
		{"198.19.66.1:80", tcp, service, "", ""}:             "drop", // as the sandbox
		{"198.19.66.1:80", tcp, "peer10", "", "198.19.66.3"}: "drop",
		{"198.19.66.2:80", tcp, service, box, "198.19.66.1"}: "drop", // as the keeper
		{"198.19.66.2:80", tcp, "", box, ""}:                 "drop",
		{"198.19.66.2:80", tcp, link, box, "203.0.113.1"}:    "drop",
		{"198.19.65.100:64954", tcp, link, "", "10.1.2.3"}:   "drop",
		{"10.1.2.3:443", unix.IPPROTO_GRE, box, link, ""}:    "drop",
		{"[ff02::1]:0", unix.IPPROTO_ICMPV6, box, "", ""}:    "drop",
	} {
		if got := k.judge(a); got != want {
			t.Errorf("%+v: %q, want %q", a, got, want)
		}
	}
}

func TestOnlyWhatSomebodyMayReachIsRoutedToTheLink(t *testing.T) {
	const linkIndex = 2
	leadsOut := map[string]bool{}
	for _, route := range routes(listedConfig(t), linkIndex) { // a later one replaces an earlier
		leadsOut[route.Dst.String()] = route.LinkIndex == linkIndex
	}
	for prefix, want := range map[string]bool{
		"0.0.0.0/0": true, "10.0.0.0/8": false, "10.1.0.0/16": true, "10.2.0.1/32": true, "fc00::/7": false,
		"fd12::1/128": true, egress.Synthetic.String(): false, egress.Internal.String(): false,
	} {
		if got, routed := leadsOut[prefix]; !routed || got != want {
			t.Errorf("%s: routed %v, to the link %v", prefix, routed, got)
		}
	}
}
