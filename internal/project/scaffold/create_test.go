package scaffold

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestConversionLeavesOnlyAllNamespaces(t *testing.T) {
	const base = "config/manifests/bases/shop.clusterserviceversion.yaml"
	d := &draft{dir: filepath.Join(t.TempDir(), "[work]")}
	testenv.Must(t, d.write(base, []byte("spec:\n  installModes:\n  - {type: OwnNamespace, supported: true}\n  - {type: AllNamespaces, supported: false}\n")))
	notes, err := d.requireAllNamespaces()
	if got := d.read(base); err != nil || len(notes) != 1 || !strings.Contains(got, "OwnNamespace, supported: false") || !strings.Contains(got, "AllNamespaces, supported: true") {
		t.Errorf("%v, notes %v, in\n%s", err, notes, got)
	}
}
