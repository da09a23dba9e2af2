package krm

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/manifest/textdiff"
)

// original is an item's text in the file that it was read from.
type original struct {
	file *file
	// n is the item's number in that file.
	n           int
	body        []byte
	fingerprint uint64
}

// print returns a tree as text that differs from the original only where the content does.
func (o *original) print(node *yaml.Node, asJSON bool) ([]byte, error) {
	wasJSON := o != nil && json.Valid(o.body)
	switch {
	case asJSON && !wasJSON:
		return indentedJSON(node, "  ")
	case o == nil:
		return encode(node, nil)
	}
	if fingerprint(node) == o.fingerprint {
		return o.body, nil
	}
	old, err := parseObject(o.body)
	if err != nil {
		return nil, err
	}
	node = yaml.CopyYNode(node)
	switch graft(old, node, o.file.gaps[o.n]); {
	case fingerprint(node) == fingerprint(old):
		return o.body, nil
	case wasJSON:
		return jsonLike(o.body, node)
	}
	next, err := encode(node, o.body)
	if err != nil || keepsLines(o.body, next) {
		return next, err
	}
	base, err := encode(old, o.body)
	if err != nil || bytes.Equal(base, o.body) {
		return next, err
	}
	merged := patch(o.body, base, next)
	if check, err := parseObject(merged); err == nil && meaning(check) == meaning(node) {
		return merged, nil
	}
	return next, nil
}

var (
	firstNested = regexp.MustCompile(`(?m)^\w[^\n#]*: *(?:#.*)?\n( +)[\w"']`)
	firstList   = regexp.MustCompile(`(?m)^( *(?:- )?)[\w"'][^\n#]*: *(?:#.*)?\n(?: *#.*\n)*( *)- `)
)

// encode writes YAML that is indented as model is.
func encode(node *yaml.Node, model []byte) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	if m := firstNested.FindSubmatch(model); m != nil {
		encoder.SetIndent(len(m[1]))
	}
	if m := firstList.FindSubmatch(model); m != nil && len(m[2]) > len(m[1]) {
		encoder.DefaultSeqIndent()
	}
	err := encoder.Encode(settled(node))
	return out.Bytes(), err
}

// settled moves comments off the places where the encoder would lose them, or write them into a value.
func settled(node *yaml.Node) *yaml.Node {
	for i, child := range node.Content {
		if settled(child); node.Kind != yaml.MappingNode || i%2 == 0 || child.Kind == yaml.ScalarNode {
			continue
		}
		key, inBlock := node.Content[i-1], len(child.Content) > 0 && child.Style&yaml.FlowStyle == 0
		if inBlock && key.LineComment == "" {
			key.LineComment, child.LineComment = child.LineComment, ""
		} else if !inBlock && child.LineComment == "" {
			key.LineComment, child.LineComment = "", key.LineComment
		}
	}
	return node
}

// keepsLines reports whether next is text with lines added.
func keepsLines(text, next []byte) bool {
	for line := range bytes.Lines(next) {
		text = bytes.TrimPrefix(text, line)
	}
	return len(text) == 0
}

// patch makes in text the changes that lead from base, which is text as the encoder writes it, to next.
// So blank lines, aligned comments, anchors and folded strings survive wherever nothing has changed.
func patch(text, base, next []byte) []byte {
	split := func(data []byte) []string {
		return slices.Collect(strings.Lines(strings.TrimSuffix(string(data), "\n") + "\n"))
	}
	own, from, to := split(text), split(base), split(next)

	// Each line of base has lines that go before it, and lines that stand for it.
	before, instead := make([][]string, len(from)+1), make([][]string, len(from))
	changed := make([]bool, len(from))
	for _, op := range textdiff.Opcodes(from, to) {
		for i := op.I1; i < op.I2; i++ {
			if changed[i] = op.Tag != 'e'; !changed[i] {
				instead[i] = from[i : i+1]
			}
		}
		switch op.Tag {
		case 'i':
			before[op.I1] = to[op.J1:op.J2]
		case 'r':
			instead[op.I1] = to[op.J1:op.J2]
		}
	}
	var out []string
	flush := func(i int) { out, before[i] = append(out, before[i]...), nil }
	block := func(i1, i2 int, lines []string) {
		flush(i1)
		if !slices.Contains(changed[i1:i2], true) && len(slices.Concat(before[i1:i2]...)) == 0 {
			out = append(out, lines...)
			return
		}
		for i := i1; i < i2; i++ {
			flush(i)
			out = append(out, instead[i]...)
		}
	}
	for _, op := range textdiff.Opcodes(words(from), words(own)) {
		if op.Tag != 'e' {
			block(op.I1, op.I2, own[op.J1:op.J2])
		}
		for k := 0; op.Tag == 'e' && k < op.I2-op.I1; k++ {
			block(op.I1+k, op.I1+k+1, own[op.J1+k:op.J1+k+1])
		}
	}
	flush(len(from))
	return []byte(strings.Join(out, ""))
}

func words(lines []string) []string {
	out := make([]string, len(lines))
	for i, line := range lines {
		out[i] = strings.Join(strings.Fields(line), " ")
	}
	return out
}
