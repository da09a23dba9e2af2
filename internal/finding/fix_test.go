package finding_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/slipway-dev/slipway/internal/finding"
)

func TestAFixSurvivesWrapping(t *testing.T) {
	err := fmt.Errorf("reading a: %w", finding.WithFix(fs.ErrNotExist, "create %s", "a"))
	if want := "reading a: file does not exist\nfix: create a"; err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
	if fixable, ok := errors.AsType[*finding.FixableError](err); !ok || fixable.Fix != "create a" {
		t.Errorf("the fix is lost: %#v", fixable)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		t.Error("the cause is lost")
	}
	if finding.From(err) != nil {
		t.Error("it counts as a finding")
	}
	if finding.WithFix(nil, "do nothing") != nil {
		t.Error("a fix makes an error of nil")
	}
}
