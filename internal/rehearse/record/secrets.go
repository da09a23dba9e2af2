package record

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// digestKey is new for each run and never saved, so that a digest gives no way to guess at its value.
var digestKey = []byte(rand.Text())

func digest(value []byte) string {
	mac := hmac.New(sha256.New, digestKey)
	mac.Write(value)
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

// Mask puts digests in place of a Secret's values, and notes which of them were generated.
func (i *Item) Mask() {
	secret := As[corev1.Secret](*i)
	data := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		data[key] = digest(secret.Data[key])
		if isGenerated(secret, key) {
			i.Generated = append(i.Generated, key)
		}
	}
	i.Content["data"] = data
	// Several tools keep a copy of all that they have applied in an annotation.
	for key, value := range secret.Annotations {
		secret.Annotations[key] = digest([]byte(value))
	}
	i.Meta().SetAnnotations(secret.Annotations)
}

// Digest stands for the value of a Secret's key. It is empty if there is none.
func (i Item) Digest(key string) string {
	value, _, _ := unstructured.NestedString(i.Content, "data", key)
	return value
}

const (
	// A credential that is shorter is a flag or a number, and one that is longer is a file.
	shortestCredential, longestCredential = 6, 512
)

var (
	credentialKey = regexp.MustCompile(`(?i)(pass(word|wd|phrase)?|pwd|secret|token|key|cookie|salt|seed)(\.txt)?$`)
	derivedKey    = regexp.MustCompile(`(?i)hash|checksum|digest|sha\d|revision|version|expir|fingerprint|serial`)
	// oneWord has no room for a setting, a list or a URL.
	oneWord = regexp.MustCompile(`^\S+$`)
	// renewable matches what is made anew from a credential that lives elsewhere: a salted hash, a JSON web token, a URL.
	renewable = regexp.MustCompile(`^eyJ[\w-]+\.[\w-]+\.|(^|:)\$\w{1,8}\$|^SCRAM-|^\{S?SHA|://|^\{".*\}$`)
)

// isGenerated reports whether a Secret's value is a password or a key, which data or clients may depend on.
// It is false for what can be replaced with no loss: certificates with their keys, tokens that expire, and rendered configuration.
func isGenerated(secret *corev1.Secret, key string) bool {
	value := secret.Data[key]
	text := strings.TrimSpace(string(value))
	switch {
	case secret.Type == corev1.SecretTypeServiceAccountToken, holdsCertificate(secret) && strings.Contains(text, "-----BEGIN "):
		return false
	case strings.HasPrefix(text, "-----BEGIN ") && strings.Contains(text, "PRIVATE KEY-----"):
		return true
	case len(text) < shortestCredential, len(text) > longestCredential, derivedKey.MatchString(key):
		return false
	case !utf8.Valid(value):
		return !bytes.HasPrefix(value, []byte{0x1f, 0x8b}) // which begins a compressed file
	case !oneWord.MatchString(text), renewable.MatchString(text):
		return false
	case holdsCertificate(secret) && isStorePassword(key):
		return false
	}
	return credentialKey.MatchString(key) || isMostlyRandom(text)
}

func holdsCertificate(secret *corev1.Secret) bool {
	for _, value := range secret.Data {
		if bytes.Contains(value, []byte("-----BEGIN CERTIFICATE")) {
			return true
		}
	}
	return false
}

// isStorePassword reports whether a key names the password of a keystore, which is renewed with its certificate.
func isStorePassword(key string) bool {
	return strings.Contains(strings.ToLower(key), "store") || strings.HasSuffix(key, ".password")
}

// isMostlyRandom tells a random value from a setting that has one in it.
func isMostlyRandom(text string) bool {
	return len(WithoutRandom(text)) <= len(text)/2
}

var (
	uuid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	// longWord is long enough to be told from a name by its letters alone.
	longWord = regexp.MustCompile(`[A-Za-z0-9+]{16,}`)
)

// WithoutRandom returns a text with a mark in place of each UUID, and of each long word that nobody would write.
func WithoutRandom(text string) string {
	return longWord.ReplaceAllStringFunc(uuid.ReplaceAllString(text, "*"), func(word string) string {
		var digits, vowels int
		for _, r := range strings.ToLower(word) {
			switch {
			case unicode.IsDigit(r):
				digits++
			case strings.ContainsRune("aeiouy", r):
				vowels++
			}
		}
		// A third or more of the letters in words are vowels, and a name has few digits.
		if digits >= 3 || vowels*10 < len(word)*3 {
			return "*"
		}
		return word
	})
}
