package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunSeeded(m) }

// hiding is Text for these values alone.
func hiding(values ...string) func(string) string {
	var forms []form
	for _, value := range values {
		forms = append(forms, formsOf(value)...)
	}
	return func(text string) string { return hide(text, forms) }
}

func wantHidden(t *testing.T, hide func(string) string, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if want == "" {
			want = text
		}
		if got := hide(text); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
		if again := hide(want); again != want {
			t.Errorf("%s became %s the second time", want, again)
		}
	}
}

func TestValuesAreHidden(t *testing.T) {
	hide := hiding("hunter2\n", "postgres", `a"b c/d`, "yes", "true", "secret", "0123456789abcdefghij", "-----BEGIN-----\nMIIEvQIBADANBgkqhkiG9w0BAQEF\n", "p<é&😀")
	wantHidden(t, hide, map[string]string{
		"password=hunter2.":                      "password=[secret].",
		`{"data":{"p":"aHVudGVyMgo="}}`:          `{"data":{"p":"[secret]"}}`,
		"db://postgres:hunter2@postgres-main":    "db://[secret]:[secret]@postgres-main",
		`"a\"b c/d" ?p=a%22b+c%2Fd`:              `"[secret]" ?p=[secret]`,
		`"user\npostgres"`:                       `"user\n[secret]"`,
		"x0123456789abcdefghijx":                 "x[secret]x",
		"mysql -phunter2":                        "mysql -p[secret]",
		"as \x1b[1mpostgres":                     "as \x1b[1m[secret]",
		`"p\u003c\u00e9\u0026\ud83d\ude00"`:      `"[secret]"`,
		"key: MIIEvQIBADANBgkqhkiG9w0BAQEF":      "key: [secret]",
		"token 01234567 … defghij was refused":   "token [secret] … [secret] was refused",
		"yes, it is true that nothing is … here": "",
	})
}

func TestPartsOfValuesAreHidden(t *testing.T) {
	hide := hiding(
		`{"user": "admin", "nested": [{"pin": 90210773}], "port": 5432}`,
		"postgres://app:from%40url@db:5432/shop",
		"https://ci:from-web@example.com/repo",
		`{"auths": {"quay.io": {"auth": "`+base64.StdEncoding.EncodeToString([]byte("robot:from-auth"))+`"}}}`,
		"host=db password=from-dsn sslmode=require",
		"app:from-mysql@tcp(db)/shop",
	)
	wantHidden(t, hide, map[string]string{
		"admin has 90210773":                              "[secret] has [secret]",
		"from@url from-web from-auth from-dsn from-mysql": "[secret] [secret] [secret] [secret] [secret]",
		"the user app on port 5432 of shop may require":   "",
	})
}

func TestCredentialsAreHiddenByTheirShape(t *testing.T) {
	wantHidden(t, Credentials, map[string]string{
		"names http://ci:TOKEN@host/repo//base, which":           "names http://[secret]@host/repo//base, which",
		"https://TOKEN@github.com/a/b":                           "https://[secret]@github.com/a/b",
		"lstat /src/config/https:/ci:TO@KEN@host/a":              "lstat /src/config/https:/[secret]@host/a",
		"https://ci:TO/KEN@host/a":                               "https://[secret]@host/a",
		"redis://:TOKEN@cache:6379":                              "redis://:[secret]@cache:6379",
		"https://host/a.yaml?ref=v1&private_token=TOKEN, which":  "https://host/a.yaml?ref=v1&private_token=[secret], which",
		`"https://host/a?ref=v1\u0026sig=TOKEN"`:                 `"https://host/a?ref=v1\u0026sig=[secret]"`,
		`{\"Authorization\":[\"Basic dXNlcjpwYXNz\"]}`:           `{\"Authorization\":[\"Basic [secret]\"]}`,
		"ssh://git@github.com/a/b git@github.com:a/b":            "",
		"docker://app:1.0@sha256:0a http://localhost:5000/a@b":   "",
		"https://example.com/@acme?ref=v1, or mail me@acme.test": "",
	})
}

func TestAValueIsHiddenHoweverItIsEscaped(t *testing.T) {
	escapes := []func(string) string{
		strconv.Quote, strconv.QuoteToASCII, url.PathEscape, html.EscapeString,
		func(text string) string { quoted, _ := json.Marshal(text); return string(quoted) },
	}
	encodings := []func(value, user string) string{
		func(value, _ string) string { return value },
		func(value, _ string) string { return url.QueryEscape(value) },
		func(value, _ string) string { return fmt.Sprintf("%v", []byte(value)) },
		func(value, user string) string { return base64.StdEncoding.EncodeToString([]byte(user + ":" + value)) },
	}
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`Z[a-z0-9"'\\/<>&%+ é😀]{5,20}Q`).Draw(t, "value")
		user := rapid.StringMatching(`[a-z]{1,6}`).Draw(t, "user")
		encoded := rapid.SampledFrom(encodings).Draw(t, "encoding")(value, user)
		text, want := "with "+encoded+" now", "with MASK now"
		if strings.HasPrefix(encoded, "[") {
			want = "with [MASK] now"
		}
		for _, escape := range rapid.SliceOfN(rapid.SampledFrom(escapes), 0, maxEscapings).Draw(t, "escapes") {
			text, want = escape(text), escape(want)
		}
		// With its spaces escaped, the words before base64 cannot be told from it, and go too.
		got := hiding(value)(text)
		before, after, _ := strings.Cut(got, Mask)
		wantBefore, wantAfter, _ := strings.Cut(want, "MASK")
		if !strings.HasPrefix(wantBefore, before) || !strings.HasSuffix(wantAfter, after) || !strings.Contains(after, "now") {
			t.Fatalf("%s became %s", text, got)
		}
	})
}

func TestAWriterFindsASecretThatAPipeHasCut(t *testing.T) {
	Learn("cut-in-2-pieces")
	var out strings.Builder
	_, err := io.Copy(Writer{&out}, iotest.OneByteReader(strings.NewReader("one cut-in-2-pieces\nand cut-in-2-pieces")))
	if want := "one [secret]\nand [secret]"; err != nil || out.String() != want {
		t.Errorf("got %q, want %q: %v", &out, want, err)
	}
}

func TestSecretValues(t *testing.T) {
	got := SecretValues([]byte(`[{"kind": "ConfigMap", "data": {"a": "Secret"}}, {"kind": "List", "items": [
		{"kind": "Secret", "data": {"a": "b25l", "b": "not base64"}, "stringData": {"c": "two", "d": 1234}}]}]`))
	slices.Sort(got)
	if want := []string{"1234", "not base64", "one", "two"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAWholeConfigurationKeepsItsPlainSettingsInView(t *testing.T) {
	configuration := `{"name": "orders-db", "version": "4.2.6", "users": [{"password": "sesame", "salt": "pepper"}], "hosts": [` + strings.Repeat(`"orders-db-0",`, 20) + `"x7Kq91zLw"]}`
	if got := hide("orders-db 4.2.6 sesame pepper x7Kq91zLw", formsOf(configuration)); got != "orders-db 4.2.6 [secret] [secret] [secret]" {
		t.Error(got)
	}
	if got := hide("open-sesame", formsOf(strings.Replace(configuration, `"name"`, `"auth": "open-sesame", "name"`, 1))); got != Mask {
		t.Errorf("a login shows as %s", got)
	}
	if got := hide("orders-db", formsOf(`{"user": "orders-db"}`)); got != Mask {
		t.Errorf("a small record shows %s", got)
	}
}
