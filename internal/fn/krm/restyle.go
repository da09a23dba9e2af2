package krm

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"

	"github.com/slipway-dev/slipway/internal/manifest"
)

// Restyle returns the content of next in the text of raw, which is an earlier version of the file: comments, order,
// spelling and line ends stay wherever the two agree. The documents need not be objects.
func Restyle(raw, next []byte) []byte {
	next = manifest.Normalize(next)
	if merged, ok := mergeDocuments(manifest.Normalize(raw), next); ok {
		next = merged
	}
	return manifest.SavedLike(raw, next)
}

// mergeDocuments pairs the documents by position. It reports false unless the result means the same as next.
func mergeDocuments(text, next []byte) (merged []byte, ok bool) {
	before, err := manifest.Parse("", text)
	if err != nil {
		return nil, false
	}
	// Parse leaves out a document that is null, so a stand-in keeps its place.
	after, err := manifest.Parse("", nullDocument.ReplaceAll(next, []byte("---\n"+nullStandIn)))
	if err != nil || len(after) != len(before) {
		return nil, false
	}
	for i, d := range before {
		body := bodyOf(d)
		content := bodyOf(after[i])
		if isNull(after[i]) {
			content = []byte("null")
		}
		changed, err := rewriteBody(body, content)
		if err != nil {
			return nil, false
		}
		end := bytes.Index(text, d.Text()) + len(d.Text())
		merged = append(append(merged, text[:end-len(body)]...), changed...)
		text = text[end:]
	}
	merged = append(merged, text...)
	check, err := manifest.Parse("", merged)
	return merged, err == nil && slices.EqualFunc(check, slices.DeleteFunc(after, isNull), sameContent)
}

var nullDocument = regexp.MustCompile(`(?m)^(--- )?null$`)

const nullStandIn = `"\u0000null"`

func isNull(d manifest.Document) bool { return string(d.JSON) == nullStandIn }

// bodyOf returns a document without the comments and the separator above it.
func bodyOf(d manifest.Document) []byte { return d.Text()[len(opening.Find(d.Text())):] }

// rewriteBody gives one document the content of another.
func rewriteBody(body, content []byte) ([]byte, error) {
	node, err := parseObject(content)
	if err != nil {
		return nil, err
	}
	old := &original{file: &file{gaps: [][]byte{nil}}, body: body}
	changed, err := old.print(node, false)
	if err != nil {
		return nil, err
	}
	separator, lineEnd := []byte("---"), []byte("\n")
	if bytes.HasPrefix(body, separator) && !bytes.HasPrefix(changed, separator) { // the content began on the separator's line
		changed = slices.Concat(separator, lineEnd, changed)
	}
	if bytes.HasSuffix(body, lineEnd) && !bytes.HasSuffix(changed, lineEnd) {
		changed = slices.Concat(changed, lineEnd)
	}
	return changed, nil
}

func sameContent(a, b manifest.Document) bool {
	var first, second any
	return json.Unmarshal(a.JSON, &first) == nil && json.Unmarshal(b.JSON, &second) == nil && reflect.DeepEqual(first, second)
}
