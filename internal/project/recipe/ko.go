package recipe

import (
	"regexp"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project/makefile"
)

var koTemplate = regexp.MustCompile(`\{\{[^}]*\}\}`)

// koBinary reads the first build of .ko.yaml.
func (in *inference) koBinary() (b Binary) {
	var ko struct {
		DefaultLdflags []string `json:"defaultLdflags"`
		Builds         []struct {
			Dir     string   `json:"dir"`
			Main    string   `json:"main"`
			Ldflags []string `json:"ldflags"`
		} `json:"builds"`
	}
	document, err := manifest.ReadOne(in.project.Path(".ko.yaml"))
	if err != nil || document.Decode(finding.Build, &ko) != nil {
		return b
	}
	ldflags := ko.DefaultLdflags
	if len(ko.Builds) > 0 {
		first := ko.Builds[0]
		b.Dir, ldflags = first.Dir, append(ldflags, first.Ldflags...)
		if first.Main != "" {
			b.Main = []string{first.Main}
		}
	}
	b.Stamps = stamps(koTemplate.ReplaceAllString(strings.Join(ldflags, " "), makefile.Unknown))
	return b
}
