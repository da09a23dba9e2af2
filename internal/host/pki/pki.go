// Package pki issues the certificates of a sandbox and of the webhooks in it.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"
)

// Lifetime is how long a certificate lasts. It is what OLM gives its webhook certificates.
const Lifetime = 730 * 24 * time.Hour

// Pair is a certificate and its key, both in PEM.
type Pair struct {
	Cert, Key []byte

	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// NewCA returns a self-signed authority.
func NewCA(name string) (*Pair, error) {
	return issue(&x509.Certificate{
		Subject:  pkix.Name{CommonName: name},
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:     true,
	}, nil)
}

// Load returns an authority from the Cert and Key of an earlier one.
func Load(cert, key []byte) (*Pair, error) {
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, err
	}
	private, ok := pair.PrivateKey.(*ecdsa.PrivateKey)
	if !ok {
		return nil, errors.New("the key is not an ECDSA key")
	}
	return &Pair{Cert: cert, Key: key, cert: pair.Leaf, key: private}, nil
}

// Valid reports whether the key is the certificate's, and that has a month left and names every host.
func (p *Pair) Valid(hosts ...string) bool {
	pair, err := tls.X509KeyPair(p.Cert, p.Key)
	return err == nil && time.Until(pair.Leaf.NotAfter) > 30*24*time.Hour &&
		!slices.ContainsFunc(hosts, func(host string) bool { return pair.Leaf.VerifyHostname(host) != nil })
}

// Server has an authority issue a serving certificate for the given DNS names and IP addresses.
func (p *Pair) Server(hosts ...string) (*Pair, error) {
	template := leaf(pkix.Name{CommonName: hosts[0]}, x509.ExtKeyUsageServerAuth)
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return issue(template, p)
}

// Client has an authority issue a certificate that Kubernetes reads as the given user and groups.
func (p *Pair) Client(user string, groups ...string) (*Pair, error) {
	return issue(leaf(pkix.Name{CommonName: user, Organization: groups}, x509.ExtKeyUsageClientAuth), p)
}

func leaf(subject pkix.Name, usage x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{Subject: subject, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{usage}}
}

func issue(template *x509.Certificate, ca *Pair) (*Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if ca == nil {
		ca = &Pair{cert: template, key: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(Lifetime)
	template.BasicConstraintsValid = true
	der, err := x509.CreateCertificate(rand.Reader, template, ca.cert, &key.PublicKey, ca.key)
	if err != nil {
		return nil, fmt.Errorf("issuing a certificate for %s: %w", template.Subject.CommonName, err)
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, err
	}
	return &Pair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}),
		cert: cert, key: key,
	}, nil
}
