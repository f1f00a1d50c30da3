package rules

import (
	"encoding/hex"
	"testing"
)

var packets = map[string]string{
	"4500003c000040004006000000000000c0000201" + "c00001bb":                                                   "192.0.2.1:443",
	"6000000000081140" + "00000000000000000000000000000001" + "20010db8000000000000000000000001" + "c0000035": "[2001:db8::1]:53",
	"4f00003c000040004006000000000000c0000201" + "c00001bb":                                                   "",
	"4500003c000040004001000000000000c0000201" + "08000000":                                                   "",
}

func TestParsePacket(t *testing.T) {
	for text, want := range packets {
		data, _ := hex.DecodeString(text)
		if p, ok := parsePacket(data); ok != (want != "") || ok && (p.To.String() != want || p.UDP != p.To.Addr().Is6()) {
			t.Errorf("%s gives %v, %v", text, p, ok)
		}
	}
}

func FuzzParsePacket(f *testing.F) {
	for text := range packets {
		data, _ := hex.DecodeString(text)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, ok := parsePacket(data); ok && !p.To.IsValid() {
			t.Fatal("a packet without a destination")
		}
	})
}
