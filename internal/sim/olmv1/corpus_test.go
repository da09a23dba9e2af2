package olmv1_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/sim/olmv1"
	"github.com/slipway-dev/slipway/internal/testenv"
)

// The verdicts here are those of operator-controller's validators and of its preflight check.

func TestCorpusBundles(t *testing.T) {
	refused := []string{
		"etcd", "external-dns-operator", "grafana-operator", "kuadrant-operator", "node-healthcheck-operator", "odf-dependencies",
		"registry-fixtures", "service-telemetry-operator",
	}
	dirs, err := filepath.Glob(testenv.Corpus(t, "bundles", "*", "*"))
	if err != nil || dirs == nil {
		t.Fatal("no bundles: ", err)
	}
	for _, dir := range dirs {
		source, err := bundle.Read(dir)
		testenv.Must(t, err)
		b, _ := source.Parse() // one has a version that is none
		got := olmv1.Bundle(b)
		if want := slices.Contains(refused, filepath.Base(filepath.Dir(dir))); want != (got != nil) {
			t.Errorf("%s: refused is %t, but got %v", dir, want, got)
		}
		wellFormed(t, got)
	}
}

func TestCorpusUpgrades(t *testing.T) {
	for _, c := range []struct{ operator, old, next, refused string }{
		{"cryostat-operator", "2.4.0", "3.0.0", ""},
		{"cryostat-operator", "3.0.0", "3.0.1", ""},
		{"jaeger-operator", "1.30.0", "1.31.0", ""},
		{"jaeger-operator", "1.31.0", "1.32.0", ""},
		{"jaeger-operator", "1.32.0", "1.31.0", "jaegers.jaegertracing.io"},
		{"limitador-operator", "0.15.0", "0.16.0", ""},
		{"limitador-operator", "0.16.0", "0.17.0", "limitadors.limitador.kuadrant.io"},
		{"metallb-operator", "0.13.11", "0.14.0", ""},
		{"metallb-operator", "0.14.0", "0.14.1", ""},
		{"opentelemetry-operator", "0.98.0", "0.99.0", "opentelemetrycollectors.opentelemetry.io"},
		{"opentelemetry-operator", "0.99.0", "0.100.0", ""},
		{"service-telemetry-operator", "1.4.2", "1.99.0", "servicetelemetrys.infra.watch"},
	} {
		t.Run(c.operator+" to "+c.next, func(t *testing.T) {
			old, err := bundle.Load(testenv.Corpus(t, "bundles", c.operator, c.old))
			testenv.Must(t, err)
			next, err := bundle.Load(testenv.Corpus(t, "bundles", c.operator, c.next))
			testenv.Must(t, err)
			got := olmv1.Upgrade(old, next)
			if (got != nil) != (c.refused != "") {
				t.Errorf("got %v, want %q refused", got, c.refused)
			}
			for _, f := range got {
				if t.Logf("%v\n%s\nfix: %s", f, f.Evidence, f.Fix); !strings.Contains(f.Message, "CRD "+c.refused) {
					t.Errorf("want only %s refused", c.refused)
				}
			}
			wellFormed(t, got)
		})
	}
}
