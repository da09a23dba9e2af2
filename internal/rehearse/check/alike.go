package check

import (
	"fmt"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
)

// alike gathers findings, and makes one of those that have the same cause in several objects.
type alike struct {
	causes []string
	first  map[string]finding.Finding
	names  map[string][]string
}

func (a *alike) add(cause, object string, f finding.Finding) {
	if a.first == nil {
		a.first, a.names = map[string]finding.Finding{}, map[string][]string{}
	}
	if len(a.names[cause]) == 0 {
		a.causes = append(a.causes, cause)
		a.first[cause] = f
	}
	a.names[cause] = append(a.names[cause], object)
}

// findings returns the first of each cause, with the names of the other objects.
func (a *alike) findings() (all []finding.Finding) {
	for _, cause := range a.causes {
		f := a.first[cause]
		if others := a.names[cause][1:]; len(others) > 0 {
			f.Message += fmt.Sprintf("; the same goes for %d more", len(others))
			f = f.WithEvidence(f.Evidence, "also: "+strings.Join(others[:min(len(others), shownFields)], ", "))
		}
		all = append(all, f)
	}
	return all
}
