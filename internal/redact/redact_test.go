package redact

import "testing"

func TestValuesAreHidden(t *testing.T) {
	hide := New([]string{"hunter2\n", "postgres", `a"b c/d`, "yes", "true", "secret", "0123456789abcdefghij", "-----BEGIN-----\nMIIEvQIBADANBgkqhkiG9w0BAQEF\n"})
	for text, want := range map[string]string{
		"password=hunter2.":                      "password=[secret].",
		`{"data":{"p":"aHVudGVyMgo="}}`:          `{"data":{"p":"[secret]"}}`,
		"db://postgres:hunter2@postgres-main":    "db://[secret]:[secret]@postgres-main",
		`"a\"b c/d" ?p=a%22b+c%2Fd`:              `"[secret]" ?p=[secret]`,
		`"user\nhunter2"`:                        `"user\n[secret]"`,
		"x0123456789abcdefghijx":                 "x[secret]x",
		"key: MIIEvQIBADANBgkqhkiG9w0BAQEF":      "key: [secret]",
		"token 01234567 … defghij was refused":   "token [secret] … [secret] was refused",
		"yes, it is true that nothing is … here": "yes, it is true that nothing is … here",
	} {
		if got := hide(text); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}
