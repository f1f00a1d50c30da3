package lab

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// DNS is the machine's resolver, at [Resolver]. It knows no name until a test sets one.
var DNS = &NameServer{records: map[string]Record{}}

// NameServer is a mock recursive resolver, on UDP and TCP.
type NameServer struct {
	mu      sync.Mutex
	records map[string]Record
	queries []string
}

// Record is what a name resolves to.
type Record struct {
	Addresses []string
	Alias     string // a CNAME, which the server follows
	TTL       uint32
}

// Set gives name these addresses, with a TTL of one second, until the test ends or sets it again.
func (s *NameServer) Set(t testing.TB, name string, addresses ...string) {
	s.SetRecord(t, name, Record{Addresses: addresses, TTL: 1})
}

// SetRecord is Set with more to choose.
func (s *NameServer) SetRecord(t testing.TB, name string, record Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records[name] = record
	t.Cleanup(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.records, name)
	})
}

// Queries lists every name asked for since the lab began, in lower case and without the last dot.
func (s *NameServer) Queries() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.queries)
}

// Asked reports whether any query held text.
func (s *NameServer) Asked(text string) bool {
	return slices.ContainsFunc(s.Queries(), func(name string) bool { return strings.Contains(name, text) })
}

func (s *NameServer) start() error {
	return World.Do(func() error {
		packets, err := net.ListenPacket("udp", At(Resolver, 53))
		if err != nil {
			return err
		}
		streams, err := net.Listen("tcp", At(Resolver, 53))
		if err != nil {
			return err
		}
		go s.servePackets(packets)
		go func() {
			for conn, err := streams.Accept(); err == nil; conn, err = streams.Accept() {
				go s.serveStream(conn)
			}
		}()
		return nil
	})
}

func (s *NameServer) servePackets(conn net.PacketConn) {
	buffer := make([]byte, 4096)
	for {
		n, from, err := conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		if reply := s.answer(buffer[:n], 512); reply != nil {
			_, _ = conn.WriteTo(reply, from)
		}
	}
}

func (s *NameServer) serveStream(conn net.Conn) {
	defer conn.Close()
	var size uint16
	for binary.Read(conn, binary.BigEndian, &size) == nil {
		query := make([]byte, size)
		if _, err := io.ReadFull(conn, query); err != nil {
			return
		}
		reply := s.answer(query, 65535)
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	}
}

func (s *NameServer) answer(query []byte, limit int) []byte {
	var m dnsmessage.Message
	if m.Unpack(query) != nil || len(m.Questions) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, question := range m.Questions {
		s.queries = append(s.queries, plain(question.Name))
	}
	m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
	m.Answers, m.RCode = s.resolve(m.Questions[0])
	reply, _ := m.Pack()
	if len(reply) > limit {
		m.Truncated, m.Answers = true, nil
		reply, _ = m.Pack()
	}
	return reply
}

func (s *NameServer) resolve(question dnsmessage.Question) (answers []dnsmessage.Resource, code dnsmessage.RCode) {
	name := question.Name
	for range 8 {
		record, known := s.records[plain(name)]
		if !known {
			return answers, dnsmessage.RCodeNameError
		}
		add := func(body dnsmessage.ResourceBody) {
			header := dnsmessage.ResourceHeader{Name: name, Class: dnsmessage.ClassINET, TTL: record.TTL}
			answers = append(answers, dnsmessage.Resource{Header: header, Body: body})
		}
		if record.Alias != "" {
			alias := dnsmessage.MustNewName(record.Alias + ".")
			add(&dnsmessage.CNAMEResource{CNAME: alias})
			name = alias
			continue
		}
		for _, text := range record.Addresses {
			switch address := netip.MustParseAddr(text); {
			case address.Is4() && question.Type == dnsmessage.TypeA:
				add(&dnsmessage.AResource{A: address.As4()})
			case address.Is6() && question.Type == dnsmessage.TypeAAAA:
				add(&dnsmessage.AAAAResource{AAAA: address.As16()})
			}
		}
		return answers, dnsmessage.RCodeSuccess
	}
	return nil, dnsmessage.RCodeServerFailure
}

func plain(name dnsmessage.Name) string {
	return strings.ToLower(strings.TrimSuffix(name.String(), "."))
}
