package finding_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
)

func TestString(t *testing.T) {
	for prefix, pos := range map[string]finding.Position{
		"": {}, "a.go: ": {File: "a.go", Column: 2}, "a.go:1: ": {File: "a.go", Line: 1}, "a.go:1:2: ": {File: "a.go", Line: 1, Column: 2},
	} {
		if got, want := finding.New(finding.Warning, finding.RBAC, "%d denied", 3).At(pos).String(), prefix+"warning: 3 denied [rbac]"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEvidenceLeavesOutEmptyLines(t *testing.T) {
	lines := []string{"", "a", "", "b"}
	if got := (finding.Finding{}).WithEvidence(lines...).Evidence; got != "a\nb" || lines[1] != "a" {
		t.Errorf("got %q from %q", got, lines)
	}
}

func TestFromTellsBadInputFromOtherErrors(t *testing.T) {
	wrapped := fmt.Errorf("loading: %w", finding.Reject(finding.Syntax, finding.Position{}, "100% wrong", "fix it"))
	if got := finding.From(wrapped); len(got) != 1 || got[0].Message != "100% wrong" || got[0].Severity != finding.Error {
		t.Errorf("got %v", got)
	}
	if finding.From(nil) != nil || finding.From(errors.New("disk full")) != nil {
		t.Error("found findings in an error that has none")
	}
}
