package draw_test

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/draw"
	"github.com/slipway-dev/slipway/internal/testenv"
)

func TestNamesStayTextAndStrandedVersionsAreMarked(t *testing.T) {
	var c catalog.Catalog
	for _, name := range []string{"head", "a\"] --> <b>\nclick"} {
		c = c.WithBundle(catalog.Bundle{Package: "p", Name: name}, "s", "")
	}
	got, err := draw.Mermaid(c, draw.Options{})
	if testenv.Must(t, err); strings.Contains(got, "<b>") || strings.Contains(got, "-->") || strings.Contains(got, "\nclick") || !strings.HasSuffix(got, "click stranded\n") {
		t.Error(got)
	}
	got, err = draw.Text(c, draw.Options{})
	if testenv.Must(t, err); !strings.Contains(got, "stranded: no upgrade leads from here to head") || strings.Count(got, "\n") != 3 {
		t.Error(got)
	}
}
