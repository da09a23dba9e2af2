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
	var drawn strings.Builder
	err := draw.Mermaid(&drawn, c, draw.Options{})
	got := drawn.String()
	if testenv.Must(t, err); strings.Contains(got, "<b>") || strings.Contains(got, "-->") || strings.Contains(got, "\nclick") || !strings.HasSuffix(got, "click stranded\n") {
		t.Error(got)
	}
	got, err = draw.Text(c, draw.Options{})
	if testenv.Must(t, err); !strings.Contains(got, "stranded: no upgrade leads from here to head") || strings.Count(got, "\n") != 3 {
		t.Error(got)
	}
}

func TestTextSaysWhatACatalogLacks(t *testing.T) {
	bundle := func(pkg string, needs ...catalog.Property) catalog.Bundle {
		return catalog.Bundle{Package: pkg, Name: pkg + ".v1", Properties: append(needs, catalog.NewProperty(catalog.PackageProperty, catalog.PackageVersion{PackageName: pkg, Version: "1.0.0"}))}
	}
	c := catalog.Catalog{}.WithBundle(bundle("a", catalog.NewProperty(catalog.RequiredPackageProperty, catalog.RequiredPackage{PackageName: "b", VersionRange: ">0.1.0"})), "stable", "")
	const lack = "head; not installable from this catalog alone: bundle a.v1 requires an operator with package: b and with version in range: >0.1.0\n"
	if text, err := draw.Text(c, draw.Options{}); err != nil || !strings.HasSuffix(text, lack) {
		t.Errorf("got %q, %v", text, err)
	}
	if text, err := draw.Text(c.WithBundle(bundle("b"), "stable", ""), draw.Options{}); err != nil || strings.Contains(text, "not installable") {
		t.Errorf("with the dependency: got %q, %v", text, err)
	}
}
