package rules

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"lazaret/internal/proto/routerkeeper"
)

// register is the only one that the rules use: each test loads it and compares it.
const register = 1

func equals(value ...byte) expr.Any {
	return &expr.Cmp{Op: expr.CmpOpEq, Register: register, Data: value}
}

func masked(mask ...byte) expr.Any {
	return &expr.Bitwise{
		SourceRegister: register, DestRegister: register,
		Len: uint32(len(mask)), Mask: mask, Xor: make([]byte, len(mask)),
	}
}

func meta(key expr.MetaKey, value ...byte) []expr.Any {
	return []expr.Any{&expr.Meta{Key: key, Register: register}, equals(value...)}
}

func payload(base expr.PayloadBase, offset, length uint32) expr.Any {
	return &expr.Payload{DestRegister: register, Base: base, Offset: offset, Len: length}
}

func native(value uint32) []byte { return binary.NativeEndian.AppendUint32(nil, value) }

func ownedBy(uid uint32) []expr.Any { return meta(expr.MetaKeySKUID, native(uid)...) }
func over(protocol byte) []expr.Any { return meta(expr.MetaKeyL4PROTO, protocol) }

// An interface's name is compared as far as it is given, so a whole one ends in a zero.
func fromPeers() []expr.Any { return meta(expr.MetaKeyIIFNAME, []byte(routerkeeper.PeerPrefix)...) }
func toPeers() []expr.Any   { return meta(expr.MetaKeyOIFNAME, []byte(routerkeeper.PeerPrefix)...) }
func toLink() []expr.Any    { return meta(expr.MetaKeyOIFNAME, []byte(routerkeeper.Interface+"\x00")...) }

func fromPeer(peer int) []expr.Any {
	return meta(expr.MetaKeyIIFNAME, []byte(routerkeeper.PeerInterface(peer)+"\x00")...)
}

func notFromPeers() []expr.Any {
	return []expr.Any{
		&expr.Meta{Key: expr.MetaKeyIIFNAME, Register: register},
		&expr.Cmp{Op: expr.CmpOpNeq, Register: register, Data: []byte(routerkeeper.PeerPrefix)},
	}
}

func family(ipv4 bool) []expr.Any {
	if ipv4 {
		return meta(expr.MetaKeyNFPROTO, unix.NFPROTO_IPV4)
	}
	return meta(expr.MetaKeyNFPROTO, unix.NFPROTO_IPV6)
}

// destination matches one family, and leaves the packet's destination in the register.
func destination(ipv4 bool) []expr.Any {
	if ipv4 {
		return append(family(ipv4), payload(expr.PayloadBaseNetworkHeader, 16, 4))
	}
	return append(family(ipv4), payload(expr.PayloadBaseNetworkHeader, 24, 16))
}

func to(prefix netip.Prefix) []expr.Any {
	addr := prefix.Addr()
	return slices.Concat(destination(addr.Is4()),
		[]expr.Any{masked(net.CIDRMask(prefix.Bits(), addr.BitLen())...), equals(addr.AsSlice()...)})
}

// from matches no IPv4 header with options, such as a source route.
func from(addr netip.Addr) []expr.Any {
	const plainHeader = 0x45
	if addr.Is4() {
		return append(family(true), payload(expr.PayloadBaseNetworkHeader, 0, 1), equals(plainHeader),
			payload(expr.PayloadBaseNetworkHeader, 12, 4), equals(addr.AsSlice()...))
	}
	return append(family(false), payload(expr.PayloadBaseNetworkHeader, 8, 16), equals(addr.AsSlice()...))
}

func toPort(port uint16) []expr.Any {
	number := binary.BigEndian.AppendUint16(nil, port)
	return []expr.Any{payload(expr.PayloadBaseTransportHeader, 2, 2), equals(number...)}
}

func icmp(protocol, kind byte) []expr.Any {
	return slices.Concat(family(protocol == unix.IPPROTO_ICMP), over(protocol),
		[]expr.Any{payload(expr.PayloadBaseTransportHeader, 0, 1), equals(kind)})
}

// inState matches any of the states in bits.
func inState(bits uint32) []expr.Any {
	return []expr.Any{
		&expr.Ct{Key: expr.CtKeySTATE, Register: register}, masked(native(bits)...),
		&expr.Cmp{Op: expr.CmpOpNeq, Register: register, Data: native(0)},
	}
}

func known() []expr.Any { return inState(expr.CtStateBitESTABLISHED | expr.CtStateBitRELATED) }

func drop() []expr.Any { return []expr.Any{&expr.Verdict{Kind: expr.VerdictDrop}} }

func accept() []expr.Any { return []expr.Any{&expr.Verdict{Kind: expr.VerdictAccept}} }

func goTo(chain *nftables.Chain) []expr.Any {
	return []expr.Any{&expr.Verdict{Kind: expr.VerdictGoto, Chain: chain.Name}}
}

func reject(kind uint32, code uint8) []expr.Any {
	return []expr.Any{&expr.Reject{Type: kind, Code: code}}
}

func redirect(port uint16) []expr.Any {
	return []expr.Any{
		&expr.Immediate{Register: register, Data: binary.BigEndian.AppendUint16(nil, port)},
		&expr.Redir{RegisterProtoMin: register},
	}
}

func rewriteSource(addr netip.Addr) []expr.Any {
	nat := &expr.NAT{Type: expr.NATTypeSourceNAT, Family: unix.NFPROTO_IPV6, RegAddrMin: register}
	if addr.Is4() {
		nat.Family = unix.NFPROTO_IPV4
	}
	return append(family(addr.Is4()), &expr.Immediate{Register: register, Data: addr.AsSlice()}, nat)
}

func report() []expr.Any {
	return []expr.Any{
		&expr.Limit{Type: expr.LimitTypePkts, Rate: logRate, Unit: expr.LimitTimeSecond, Burst: logBurst},
		&expr.Log{Key: 1<<unix.NFTA_LOG_GROUP | 1<<unix.NFTA_LOG_QTHRESHOLD, Group: logGroup, QThreshold: 1},
	}
}
