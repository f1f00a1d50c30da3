package dns

import (
	"io"
	"net"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"lazaret/policy/egress"
)

func TestQueriesThatWaitAreBounded(t *testing.T) {
	waiting := make(chan struct{}, maxForwards+1)
	server := &Server{
		Judge: func(string) egress.Verdict { return egress.Allow }, Bound: func(string) bool { return false },
		Resolver: &Resolver{Exchange: func([]byte) ([]byte, error) {
			waiting <- struct{}{}
			<-t.Context().Done()
			return nil, io.EOF
		}},
	}
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	go func() { _ = server.ServeUDP(conn) }()
	client, err := net.Dial("udp", conn.LocalAddr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	for range maxForwards {
		_, _ = client.Write(packQuery(dnsmessage.TypeA, "slow.test."))
		<-waiting
	}
	_, _ = client.Write(packQuery(dnsmessage.TypeA, "beyond.test."))
	_ = client.SetDeadline(time.Now().Add(time.Minute))
	answer, message := make([]byte, plainUDP), dnsmessage.Message{}
	n, err := client.Read(answer)
	if err != nil || message.Unpack(answer[:n]) != nil || message.RCode != dnsmessage.RCodeServerFailure || len(waiting) > 0 {
		t.Errorf("the query beyond the limit got %s, %v", message.GoString(), err)
	}
}
