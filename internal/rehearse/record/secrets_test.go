package record

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func masked(data map[string]string) Item {
	encoded := map[string]any{}
	for key, value := range data {
		encoded[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	item := Item{Content: map[string]any{"data": encoded, "metadata": map[string]any{"annotations": map[string]any{"applied": fmt.Sprint(data)}}}}
	item.Mask()
	return item
}

func TestWhichValuesAreGenerated(t *testing.T) {
	const certificate, privateKey = "-----BEGIN CERTIFICATE-----\nMIIB\n", "-----BEGIN RSA PRIVATE KEY-----\nMIIE\n"
	for name, c := range map[string]struct {
		data map[string]string
		want []string
	}{
		"a password of any form":    {map[string]string{"password": "changeme", "user": "postgres", "port": "5432"}, []string{"password"}},
		"a random value":            {map[string]string{"admin": "3c9f1b7e5a2d4c8e9f0a", "host": "db-rw.samples.svc.cluster.local"}, []string{"admin"}},
		"a UUID":                    {map[string]string{"cluster-id": "0b1e6c0a-41f7-4a55-9c0e-5d2f1f0c7a11"}, []string{"cluster-id"}},
		"raw bytes":                 {map[string]string{"aes": "\xff\x01\x80\x99\xfe\x10\xa0\x07"}, []string{"aes"}},
		"a signing key":             {map[string]string{"id_rsa": privateKey}, []string{"id_rsa"}},
		"a certificate":             {map[string]string{"tls.crt": certificate, "tls.key": privateKey, "keystore.password": "Xk3p9QmZ2aXk3p9QmZ2a"}, nil},
		"configuration":             {map[string]string{"app.conf": "password = Xk3p9QmZ2aXk3p9QmZ2a\n", "uri": "postgres://app:Xk3p9QmZ2aXk3p9QmZ2a@db/app"}, nil},
		"compressed configuration":  {map[string]string{"app.yaml.gz": "\x1f\x8b\x08\x00\xff\x00\x00\x00"}, nil},
		"a salted hash, a checksum": {map[string]string{"password": "$2a$10$N9qo8uLOickgx2ZMRZoMye", "config-hash": "3c9f1b7e5a2d4c8e9f0a"}, nil},
		"a token that expires":      {map[string]string{"token": "eyJhbGciOiJSUzI1NiJ9.eyJleHAiOjF9.c2ln"}, nil},
	} {
		if got := masked(c.data).Generated; !slices.Equal(got, c.want) {
			t.Errorf("%s: generated = %q, want %q", name, got, c.want)
		}
	}
}

func TestAMaskedSecretHasNoValue(t *testing.T) {
	random := mathrand.New(mathrand.NewPCG(1, 2))
	for range 200 {
		value := rand.Text()[:8+random.IntN(18)]
		item, again := masked(map[string]string{"password": value}), masked(map[string]string{"other": value})
		saved := fmt.Sprint(item)
		if strings.Contains(saved, value) || strings.Contains(saved, base64.StdEncoding.EncodeToString([]byte(value))) {
			t.Fatalf("%s has %s", saved, value)
		}
		if item.Digest("password") != again.Digest("other") || item.Digest("password") == masked(map[string]string{"password": value + "x"}).Digest("password") {
			t.Fatalf("the digests of %s do not tell it from another value", value)
		}
	}
}
