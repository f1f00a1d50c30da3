package dns

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"lazaret/policy/egress"
)

func packQuery(kind dnsmessage.Type, names ...string) []byte {
	message := dnsmessage.Message{Header: dnsmessage.Header{ID: 7}, Additionals: []dnsmessage.Resource{{
		Header: dnsmessage.ResourceHeader{Name: dnsmessage.MustNewName("smuggled.test."), Class: dnsmessage.ClassINET},
		Body:   &dnsmessage.TXTResource{TXT: []string{"data"}},
	}}}
	for _, name := range names {
		message.Questions = append(message.Questions, dnsmessage.Question{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET})
	}
	return pack(message)
}

// answerUnderAsk returns the answer to data, and what went upstream. Only allowed.test is listed.
func answerUnderAsk(t *testing.T, data []byte) (answer []byte, upstream []dnsmessage.Message) {
	policy, err := egress.New(egress.Config{Mode: egress.Ask, Domains: []string{"allowed.test"}})
	if err != nil {
		t.Fatal(err)
	}
	server := &Server{Judge: policy.Lookup, Bound: func(string) bool { return true }, Book: new(Book), Resolver: &Resolver{
		Exchange: func(query []byte) ([]byte, error) {
			var message dnsmessage.Message
			err := message.Unpack(query)
			upstream = append(upstream, message)
			return query, err
		},
	}}
	q, ok := parseQuery(data)
	if !ok {
		return nil, nil
	}
	if answer = server.local(q); answer == nil {
		answer = server.forward(q)
	}
	return q.fit(answer), upstream
}

func TestWhatGoesUpstream(t *testing.T) {
	for _, c := range []struct {
		name               string
		kind               dnsmessage.Type
		forwarded, records int
	}{
		{"allowed.test.", dnsmessage.TypeTXT, 1, 0},
		{"allowed.test.", dnsmessage.TypeA, 0, 1},
		{"allowed.test.", dnsmessage.TypeAAAA, 0, 0},
		{"allowed.test.", dnsmessage.TypeHTTPS, 0, 0},
		{"other.test.", dnsmessage.TypeTXT, 0, 0},
		{"other.test.", dnsmessage.TypeA, 0, 1},
		{"1.2.0.192.in-addr.arpa.", dnsmessage.TypePTR, 0, 0},
	} {
		answer, upstream := answerUnderAsk(t, packQuery(c.kind, c.name))
		var message dnsmessage.Message
		if err := message.Unpack(answer); err != nil || message.ID != 7 || len(upstream) != c.forwarded || len(message.Answers) != c.records {
			t.Errorf("%+v: %d went upstream, and the answer is %v, %v", c, len(upstream), message.GoString(), err)
		}
	}
}

func FuzzQuery(f *testing.F) {
	f.Add(packQuery(dnsmessage.TypeTXT, "allowed.test.", "other.test."))
	f.Add(packQuery(dnsmessage.TypeMX, "ALLOWED.test."))
	f.Add(packQuery(dnsmessage.TypeA, "x.allowed.test."))
	f.Fuzz(func(t *testing.T, data []byte) {
		answer, upstream := answerUnderAsk(t, data)
		if len(answer) > extendedUDP || answer != nil && string(answer[:2]) != string(data[:2]) {
			t.Fatalf("bad answer %x", answer)
		}
		for _, m := range upstream {
			if len(m.Questions) != 1 || !strings.EqualFold(m.Questions[0].Name.String(), "allowed.test.") || len(m.Answers)+len(m.Authorities) > 0 {
				t.Fatalf("this went upstream: %s", m.GoString())
			}
			for _, extra := range m.Additionals {
				if options, ok := extra.Body.(*dnsmessage.OPTResource); !ok || len(options.Options) > 0 {
					t.Fatalf("this went upstream: %s", m.GoString())
				}
			}
		}
	})
}

func FuzzParseAddresses(f *testing.F) {
	q, _ := parseQuery(packQuery(dnsmessage.TypeA, "allowed.test."))
	f.Add(q.reply(dnsmessage.RCodeSuccess, egress.Resolver, egress.Gateway4))
	f.Fuzz(func(t *testing.T, data []byte) {
		addrs, _ := parseAddresses(data)
		for i, addr := range addrs {
			if i == maxAddrs || !addr.IsValid() || addr.Is4In6() {
				t.Fatalf("got %v", addrs)
			}
		}
	})
}

func TestBookStaysBounded(t *testing.T) {
	book := new(Book)
	first := book.Addr("first.test")
	if _, known := book.Name(first.Next()); known || book.Addr("first.test") != first {
		t.Fatal("the book invents or forgets names")
	}
	for i := range 2 * bookSize {
		name := fmt.Sprintf("n%d.test", i)
		addr := book.Addr(name)
		if back, _ := book.Name(addr); back != name || !egress.Synthetic.Contains(addr) {
			t.Fatalf("%s has %s, which stands for %s", name, addr, back)
		}
	}
	if len(book.offsets) != int(bookSize) || len(book.names) != int(bookSize) {
		t.Errorf("the book holds %d names", len(book.offsets))
	}
}
