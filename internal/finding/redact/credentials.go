package redact

import (
	"regexp"
	"strings"
)

// credentials are the shapes of secrets. A pattern's group is what is hidden. It never takes a double quote or a backslash.
// A line that lacks a pattern's hint cannot match, which is far quicker to see.
var credentials = []struct {
	hint    string
	pattern *regexp.Regexp
}{
	// A web URL's user goes too, since it is often the token. A path that was cleaned has only one slash.
	{"@", regexp.MustCompile(`(?i)https?://?([^\s/"\\?#]+)@`)},
	// Any other URL's password. An image such as docker://app:1.0@sha256:… has none.
	{"@", regexp.MustCompile(`://[^\s/"\\:@]*:([^\s/"\\]+)@(?:sha256:)?`)},
	// A login whose password has a slash that should have been escaped. A port and a path do not match.
	{"@", regexp.MustCompile(`://([^\s/"\\:@\[]*:[0-9]*[^0-9\s/"\\@,;'][^\s"\\@]*/[^\s"\\@]*)@(?:sha256:)?`)},
	{"?", regexp.MustCompile(`(?i)[?&][\w.-]*(?:token|secret|passw(?:or)?d|signature|\bsig|api[_-]?key|credential)=([^\s&"'\\#,)<>]+)`)},
	{"uthorization", regexp.MustCompile(`[Aa]uthorization["':= \[]+(?i:basic|bearer|token) +([\w.~+/=-]{8,})`)},
}

// findCredentials returns where text has a secret by its shape.
func findCredentials(text string) (found []span) {
	offset := 0
	for line := range strings.Lines(text) {
		for _, c := range credentials {
			if !strings.Contains(line, c.hint) {
				continue
			}
			for _, match := range c.pattern.FindAllStringSubmatchIndex(line, -1) {
				if !strings.HasSuffix(line[:match[1]], "@sha256:") {
					found = append(found, span{offset + match[2], offset + match[3]})
				}
			}
		}
		offset += len(line)
	}
	return found
}
