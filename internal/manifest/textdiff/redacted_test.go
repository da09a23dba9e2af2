package textdiff

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunSeeded(m) }

func TestRedactedIsUnifiedWhereThereIsNoSecret(t *testing.T) {
	text := rapid.StringMatching(`([abc]\r?\n){0,20}[abc]?`)
	rapid.Check(t, func(t *rapid.T) {
		before, after := text.Draw(t, "before"), text.Draw(t, "after")
		if got, want := Redacted("old", "new", before, after), Unified("old", "new", before, after); got != want {
			t.Fatalf("got:\n%s\nwant:\n%s", got, want)
		}
	})
}

func TestRedactedShowsNoValueOfASecret(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a short value", "kind: Secret\nstringData:\n  pin: 42\ntype: Opaque\n", "kind: Secret\nstringData:\n  pin: [secret]\ntype: Opaque\n"},
		{"CRLF and a mark", "\ufeffdata: {é: NDI=, b: 'NDM='}\r\nkind: Secret\r\n", "\ufeffdata: {é: [secret], b: [secret]}\r\nkind: Secret\r\n"},
		{
			"a block, and then another object", "kind: Secret\nstringData:\n  a: |\n    1\n\n    2\n---\nkind: ConfigMap\ndata: {a: '1'}\n",
			"kind: Secret\nstringData:\n  a: [secret]\n    [secret]\n\n    [secret]\n---\nkind: ConfigMap\ndata: {a: '1'}\n",
		},
		{"an alias", "x: &v 42\nkind: Secret\nstringData: {a: *v}\n", "x: [secret]\nkind: Secret\nstringData: {a: *v}\n"},
		{
			"JSON in a List", "{\"items\": [{\n\t\"kind\": \"Secret\",\n\t\"data\": {\"a\": \"NDI=\"}\n}]}\n",
			"{\"items\": [{\n\t\"kind\": \"Secret\",\n\t\"data\": {\"a\": [secret]}\n}]}\n",
		},
		{
			"a copy elsewhere", "kind: Secret\ndata: {a: aHVudGVyMg==}\n---\nenv: hunter2\n",
			"kind: Secret\ndata: {a: [secret]}\n---\nenv: [secret]\n",
		},
	} {
		want := strings.Replace(Unified("old", "new", "", c.want), " @@\n", " (secrets hidden) @@\n", 1)
		if got := Redacted("old", "new", "", c.text); got != want {
			t.Errorf("%s: got:\n%s\nwant:\n%s", c.name, got, want)
		}
	}
}

func TestRedactedShowsThatAValueChanges(t *testing.T) {
	const secret = "kind: Secret\nstringData:\n  pin: "
	got := Redacted("old", "new", secret+"1\n", secret+"2\n")
	if !strings.HasSuffix(got, "-  pin: [secret]\n+  pin: [secret]\n") {
		t.Errorf("got:\n%s", got)
	}
}
