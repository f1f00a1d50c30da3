package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// CAFile holds the certificate of the lab's CA. The machine's trust store has it too; images do not.
const CAFile = top + "/ca.pem"

var authority tls.Certificate

func makeAuthority() error {
	var err error
	authority, err = sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Lazaret lab CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return err
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Leaf.Raw})
	const store = "/etc/ssl/certs/ca-certificates.crt"
	others, err := os.ReadFile(store)
	return errors.Join(err, os.WriteFile(CAFile, text, 0o644), os.WriteFile(store, append(others, text...), 0o644))
}

// Certificate issues a server certificate for a name or an address.
func Certificate(name string) (tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: "Lazaret lab server"},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(name); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{name}
	}
	return sign(template, &authority)
}

// TLSConfig makes a server answer to whatever name it is asked for, or else to its address.
func TLSConfig() *tls.Config {
	issued := map[string]*tls.Certificate{}
	var mu sync.Mutex
	return &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		name := hello.ServerName
		if name == "" {
			name, _, _ = net.SplitHostPort(hello.Conn.LocalAddr().String())
		}
		mu.Lock()
		defer mu.Unlock()
		if issued[name] == nil {
			certificate, err := Certificate(name)
			if err != nil {
				return nil, err
			}
			issued[name] = &certificate
		}
		return issued[name], nil
	}}
}

func sign(template *x509.Certificate, issuer *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
