package certmanager

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/keyutil"
)

// certificateSpec is the part of a Certificate that is followed.
type certificateSpec struct {
	SecretName     string `json:"secretName"`
	SecretTemplate struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"secretTemplate"`
	IssuerRef struct {
		Name  string `json:"name"`
		Kind  string `json:"kind"`
		Group string `json:"group"`
	} `json:"issuerRef"`
	CommonName string `json:"commonName"`
	Subject    struct {
		Organizations       []string `json:"organizations"`
		OrganizationalUnits []string `json:"organizationalUnits"`
	} `json:"subject"`
	DNSNames    []string        `json:"dnsNames"`
	IPAddresses []string        `json:"ipAddresses"`
	URIs        []string        `json:"uris"`
	IsCA        bool            `json:"isCA"`
	Usages      []string        `json:"usages"`
	Duration    metav1.Duration `json:"duration"`
	PrivateKey  keySpec         `json:"privateKey"`
}

type keySpec struct {
	Algorithm string `json:"algorithm"`
	Size      int    `json:"size"`
	Encoding  string `json:"encoding"`
}

// pair is a certificate with its chain, its key and its root, in PEM.
type pair struct{ cert, key, authority []byte }

const defaultDuration = 90 * 24 * time.Hour

// sign issues a certificate. With no parent, it signs itself. It is valid from backdate before now.
func sign(spec certificateSpec, parent *pair, backdate time.Duration) (*pair, error) {
	key, keyPEM, err := spec.PrivateKey.generate()
	if err != nil {
		return nil, err
	}
	template, err := spec.template()
	if err != nil {
		return nil, err
	}
	template.NotBefore = template.NotBefore.Add(-backdate)
	above := tls.Certificate{Leaf: template, PrivateKey: key}
	if parent != nil {
		if above, err = tls.X509KeyPair(parent.cert, parent.key); err != nil {
			return nil, fmt.Errorf("the issuer's Secret: %w", err)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, above.Leaf, key.Public(), above.PrivateKey)
	if err != nil {
		return nil, err
	}
	issued := &pair{cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), key: keyPEM}
	switch {
	case parent == nil:
		issued.authority = issued.cert
	case above.Leaf.CheckSignatureFrom(above.Leaf) == nil || len(parent.authority) == 0:
		issued.authority = parent.cert
	default:
		issued.cert, issued.authority = slices.Concat(issued.cert, parent.cert), parent.authority
	}
	return issued, nil
}

func (spec certificateSpec) template() (*x509.Certificate, error) {
	now := time.Now()
	c := &x509.Certificate{
		Subject:  pkix.Name{CommonName: spec.CommonName, Organization: spec.Subject.Organizations, OrganizationalUnit: spec.Subject.OrganizationalUnits},
		DNSNames: spec.DNSNames, IsCA: spec.IsCA, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment,
		NotBefore: now, NotAfter: now.Add(cmp.Or(spec.Duration.Duration, defaultDuration)),
	}
	if spec.IsCA {
		c.KeyUsage |= x509.KeyUsageCertSign
	}
	for _, name := range spec.Usages {
		if usage, ok := map[string]x509.ExtKeyUsage{"server auth": x509.ExtKeyUsageServerAuth, "client auth": x509.ExtKeyUsageClientAuth}[name]; ok {
			c.ExtKeyUsage = append(c.ExtKeyUsage, usage)
		}
	}
	for _, text := range spec.IPAddresses {
		ip := net.ParseIP(text)
		if ip == nil {
			return nil, fmt.Errorf("%q is not an IP address", text)
		}
		c.IPAddresses = append(c.IPAddresses, ip)
	}
	for _, text := range spec.URIs {
		uri, err := url.Parse(text)
		if err != nil {
			return nil, err
		}
		c.URIs = append(c.URIs, uri)
	}
	return c, nil
}

func (k keySpec) generate() (key crypto.Signer, text []byte, err error) {
	curve := map[int]elliptic.Curve{0: elliptic.P256(), 256: elliptic.P256(), 384: elliptic.P384(), 521: elliptic.P521()}[k.Size]
	switch algorithm := cmp.Or(k.Algorithm, "RSA"); {
	case algorithm == "RSA" && k.Size <= 8192:
		key, err = rsa.GenerateKey(rand.Reader, cmp.Or(k.Size, 2048))
	case algorithm == "ECDSA" && curve != nil:
		key, err = ecdsa.GenerateKey(curve, rand.Reader)
	case algorithm == "Ed25519":
		_, key, err = ed25519.GenerateKey(rand.Reader)
		k.Encoding = "PKCS8"
	default:
		err = fmt.Errorf("there is no %s key of size %d", algorithm, k.Size)
	}
	if err != nil {
		return nil, nil, err
	}
	if k.Encoding != "PKCS8" {
		text, err = keyutil.MarshalPrivateKeyToPEM(key)
		return key, text, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return key, pem.EncodeToMemory(&pem.Block{Type: keyutil.PrivateKeyBlockType, Bytes: der}), err
}
