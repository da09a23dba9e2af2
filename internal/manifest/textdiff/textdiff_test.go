package textdiff

import (
	"strings"
	"testing"
)

func TestUnified(t *testing.T) {
	const header, mark = "--- old\n+++ new\n", "\\ No newline at end of file\n"
	for _, c := range []struct{ name, before, after, want string }{
		{"equal", "a", "a", ""},
		{"a new file", "", "a\n", header + "@@ -0,0 +1 @@\n+a\n"},
		{"an end is added", "a", "a\n", header + "@@ -1 +1 @@\n-a\n" + mark + "+a\n"},
		{"neither has an end", "a", "b", header + "@@ -1 +1 @@\n-a\n" + mark + "+b\n" + mark},
	} {
		if got := Unified("old", "new", c.before, c.after); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAbridgedCutsOnlyVastLinesAndNoCharacter(t *testing.T) {
	readable := "-" + strings.Repeat("a", 900) + "\n"
	got := Abridged(readable + "+" + strings.Repeat("é", 1000) + "\n end\n")
	if want := readable + "+" + strings.Repeat("é", 49) + "… (1902 more bytes)\n end\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
