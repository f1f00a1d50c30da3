// Package authority is one sandbox's CA, with which the router ends the TLS of the names that it decrypts.
package authority

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"lazaret/internal/proto/routerkeeper"
	"lazaret/lazaret-router/internal/proxy"
	"lazaret/policy/egress"
)

// Authority is safe for concurrent use.
type Authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

// New makes a CA that can vouch for no address, and for no name outside domains and their subdomains.
func New(domains egress.Domains) (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, d := range domains {
		names = append(names, d.Name)
	}
	slices.Sort(names)
	template := &x509.Certificate{
		// The random part keeps a client from confusing it with an earlier sandbox's that it has stored.
		Subject:   pkix.Name{CommonName: "Lazaret sandbox CA " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-backdate), NotAfter: time.Now().Add(lifetime),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,

		PermittedDNSDomainsCritical: true,
		PermittedDNSDomains:         slices.Compact(names),
		ExcludedIPRanges: []*net.IPNet{
			{IP: make(net.IP, net.IPv4len), Mask: make(net.IPMask, net.IPv4len)},
			{IP: make(net.IP, net.IPv6len), Mask: make(net.IPMask, net.IPv6len)},
		},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return assemble(der, key)
}

// Load is the inverse of Certificate and Key.
func Load(certificate, key []byte) (*Authority, error) {
	block, _ := pem.Decode(certificate)
	if block == nil {
		return nil, errors.New("the sandbox's CA is not in PEM")
	}
	parsed, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), key)
	if err != nil {
		return nil, err
	}
	return assemble(block.Bytes, parsed)
}

func assemble(der []byte, key *ecdsa.PrivateKey) (*Authority, error) {
	certificate, err := x509.ParseCertificate(der)
	return &Authority{certificate: certificate, key: key, leaves: map[string]*tls.Certificate{}}, err
}

// Certificate returns what the sandbox must trust, in PEM.
func (a *Authority) Certificate() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.certificate.Raw})
}

// Key is for the keeper alone, which holds it in memory for the next router.
func (a *Authority) Key() ([]byte, error) { return a.key.Bytes() }

// Accept shakes hands with a client as name, and offers it these protocols.
func (a *Authority) Accept(conn net.Conn, name string, protocols ...string) (*tls.Conn, error) {
	leaf, err := a.leaf(name)
	if err != nil {
		return nil, err
	}
	client := tls.Server(conn, &tls.Config{
		Certificates: []tls.Certificate{*leaf}, NextProtos: protocols,
		MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true,
	})
	ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
	defer cancel()
	err = client.HandshakeContext(ctx)
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return nil, proxy.Refuse(routerkeeper.Failure, "the client rejected the sandbox's CA: "+alert.Err.Error())
	}
	return client, err
}

func (a *Authority) leaf(name string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if leaf := a.leaves[name]; leaf != nil {
		return leaf, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		// No common name: OpenSSL and GnuTLS would test it against the constraints, and it has a length limit.
		Subject: pkix.Name{Organization: []string{"Lazaret sandbox"}}, DNSNames: []string{name},
		NotBefore: a.certificate.NotBefore, NotAfter: a.certificate.NotAfter, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, a.certificate, key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	if len(a.leaves) == maxLeaves {
		clear(a.leaves)
	}
	a.leaves[name] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	return a.leaves[name], nil
}
