package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	yamlnode "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest/rawjson"
	"github.com/slipway-dev/slipway/internal/manifest/yamljson"
)

// convert sets JSON from the source.
func (d *Document) convert() (err error) {
	// JSON may be indented with tabs and hold escapes that YAML refuses.
	if d.JSON = bytes.TrimSpace(d.source); !json.Valid(d.JSON) {
		if d.JSON, err = d.fromYAML(); err != nil {
			return err
		}
	}
	if _, err := rawjson.End(d.JSON, MaxDepth); errors.Is(err, rawjson.ErrTooDeep) {
		return TooDeep(d.Pos)
	}
	return nil
}

func (d *Document) fromYAML() ([]byte, error) {
	if data, ok := yamljson.Append(nil, d.source); ok {
		return data, nil
	}
	var node yamlnode.Node
	decoder := yamlnode.NewDecoder(bytes.NewReader(d.source))
	parsed := decoder.Decode(&node) == nil
	if parsed && ExpandsTooFar(&node) {
		return nil, tooManyAliases(d.Pos)
	}
	data, err := yaml.YAMLToJSON(d.source)
	if err != nil {
		return nil, d.explain(err)
	}
	// The conversion stops without a word where the first value ends.
	if parsed && !errors.Is(decoder.Decode(&yamlnode.Node{}), io.EOF) {
		return nil, finding.Reject(finding.Syntax, d.At(), "invalid YAML: more text follows the value that starts here, and would be lost",
			"indent the top-level keys alike, or put --- between documents")
	}
	return data, nil
}

var (
	yamlError    = regexp.MustCompile(`line (\d+): (.*)`)
	noBreakSpace = regexp.MustCompile(`(?m)^ *(-|[^\s#]+:)?\x{a0}`)
)

// explain gives an error of the YAML library its line in the file, and a fix.
func (d *Document) explain(err error) error {
	switch {
	case strings.Contains(err.Error(), "excessive aliasing"):
		return tooManyAliases(d.Pos)
	case strings.Contains(err.Error(), "exceeded max depth"):
		return TooDeep(d.Pos)
	}
	if at := noBreakSpace.FindIndex(d.source); at != nil {
		pos := d.Pos
		pos.Line += bytes.Count(d.source[:at[0]], []byte("\n"))
		return finding.Reject(finding.Syntax, pos, "invalid YAML: the line has a no-break space, as text copied from a web page may", "replace it with a plain space")
	}
	pos, message := d.Pos, strings.TrimPrefix(err.Error(), "yaml: ")
	fix := "correct the YAML on this line or just above it"
	if strings.HasPrefix(message, "invalid map key") || strings.HasPrefix(message, "unsupported map key") {
		message, fix = "a key is not plain text, as happens with a {{ placeholder }}", "fill the placeholder in, or put it in quotes"
		if before, _, found := bytes.Cut(d.source, []byte("{{")); found {
			pos.Line += bytes.Count(before, []byte("\n"))
		}
	}
	if m := yamlError.FindStringSubmatch(message); m != nil {
		n, _ := strconv.Atoi(m[1])
		message = m[2]
		// The parser counts lines from 0 for these, and the scanner from 1 for the rest.
		if strings.HasPrefix(message, "did not find expected") && !strings.Contains(message, "whitespace") && !strings.Contains(message, "comment") {
			n++
		}
		lines := bytes.Split(bytes.TrimSuffix(d.source, []byte("\n")), []byte("\n"))
		n = max(1, min(n, len(lines)))
		pos.Line += n - 1
		if bytes.HasPrefix(bytes.TrimLeft(lines[n-1], " "), []byte("\t")) {
			fix = "indent with spaces, not tabs"
		}
	}
	if bytes.HasPrefix(d.source, []byte("```")) {
		message, fix = "the file starts with a Markdown fence", "remove the lines with ```"
	}
	return finding.Reject(finding.Syntax, pos, "invalid YAML: "+message, fix)
}
