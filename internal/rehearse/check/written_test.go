package check

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestWhatCountsAsKept(t *testing.T) {
	decode := func(text string) (value any) {
		testenv.Must(t, json.Unmarshal([]byte(text), &value))
		return value
	}
	for _, c := range []struct{ written, read, lost string }{
		{`{"size": 2}`, `{"size": 2, "mode": "a new default"}`, ""},
		{`{"size": 2}`, `{"size": 1}`, "size"},
		{`{"a": {"b": "x"}}`, `{}`, "a.b"},
		{`{"on": false, "n": 0, "s": "", "list": [], "map": {}, "none": null}`, `{}`, ""},
		{`{"on": false}`, `{"on": true}`, "on"},
		{`{"cpu": "0.5", "memory": 1024, "every": "1h"}`, `{"cpu": "500m", "memory": "1Ki", "every": "1h0m0s"}`, ""},
		{`{"at": "2026-01-01T01:00:00+01:00"}`, `{"at": "2026-01-01T00:00:00Z"}`, ""},
		{`{"ports": [{"n": 1}, {"n": 2}]}`, `{"ports": [{"n": 0}, {"n": 2, "p": "TCP"}, {"n": 1}]}`, ""},
		{`{"ports": [{"n": 1}, {"n": 2}]}`, `{"ports": [{"n": 1}]}`, "ports[1].n"},
		{`{"version": "1.10"}`, `{"version": "1.1"}`, "version"},
	} {
		if got := strings.Join(fieldsOf(Unkept("", decode(c.written), decode(c.read))), " "); got != c.lost {
			t.Errorf("%s read as %s loses %q, want %q", c.written, c.read, got, c.lost)
		}
	}
}

func TestWhichConditionsAreGoodNews(t *testing.T) {
	for name, want := range map[string]bool{
		"Ready": true, "Available": true, "AllReplicasReady": true, "ReconcileSuccess": true, "Installed": true,
		"NotReady": false, "DeploymentNotReady": false, "Unhealthy": false, "Invalid": false, "SpecInvalid": false,
		"Progressing": false, "Degraded": false, "UpgradeAvailable": false, "Unavailable": false,
	} {
		if got := isGoodNews(name); got != want {
			t.Errorf("%s: %t", name, got)
		}
	}
}
