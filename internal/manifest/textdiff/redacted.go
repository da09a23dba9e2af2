package textdiff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Redacted is Unified for the user's files: it shows which lines of a Secret change, and not their values.
// A hunk that has a mask says so in its header. That makes patch refuse it, which would otherwise write the mask into the file.
func Redacted(from, to, before, after string) string {
	if before == after {
		return ""
	}
	return unified(from, to, sideOf(before), sideOf(after))
}

func unified(from, to string, old, next side) string {
	var out strings.Builder
	fmt.Fprintf(&out, "--- %s\n+++ %s\n", from, to)
	for _, hunk := range hunks(old.real, next.real) {
		var body hunkBody
		for _, op := range hunk {
			if op.Tag == 'e' {
				body.add(" ", old, op.I1, op.I2)
				continue
			}
			body.add("-", old, op.I1, op.I2)
			body.add("+", next, op.J1, op.J2)
		}
		first, last := hunk[0], hunk[len(hunk)-1]
		header := fmt.Sprintf("-%s +%s", lineRange(first.I1, last.I2), lineRange(first.J1, last.J2))
		if body.masked {
			header += " (secrets hidden)"
		}
		fmt.Fprintf(&out, "@@ %s @@\n%s", header, &body.text)
	}
	return out.String()
}

// side is the lines of one of the two texts, as they are compared and as they are shown. With no shown ones, nothing is hidden.
type side struct{ real, shown []string }

func sideOf(text string) side {
	manifest.LearnSecrets([]byte(text)) // a value may have been copied to another object
	return side{lines(text), lines(manifest.HideSecrets(text))}
}

type hunkBody struct {
	text   strings.Builder
	masked bool
}

func (b *hunkBody) add(sign string, s side, start, end int) {
	if s.shown == nil {
		for _, line := range s.real[start:end] {
			b.text.WriteString(sign + line)
		}
		return
	}
	shown := slices.Clone(s.shown[start:end])
	for i := range shown {
		shown[i] = redact.Text(shown[i])
		b.text.WriteString(sign + shown[i])
	}
	b.masked = b.masked || !slices.Equal(shown, s.real[start:end])
}

// lineRange writes lines from start up to end as a hunk's header has them.
func lineRange(start, end int) string {
	switch end - start {
	case 0:
		return fmt.Sprintf("%d,0", start)
	case 1:
		return fmt.Sprint(start + 1)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}
