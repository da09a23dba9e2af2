package yamledit

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	yamlnode "go.yaml.in/yaml/v3"
)

// place is as far as a path leads in a document.
type place struct {
	root, key, value *yamlnode.Node
	rest             []string
}

func (e edit) find(text []byte) (p place, ok bool) {
	p.root = &yamlnode.Node{}
	if yamlnode.Unmarshal(text, p.root) != nil || len(p.root.Content) == 0 {
		return p, false
	}
	for p.value, p.rest = p.root.Content[0], e.path; len(p.rest) > 0; p.rest = p.rest[1:] {
		items := p.value.Content
		if i, err := strconv.Atoi(p.rest[0]); p.value.Kind == yamlnode.SequenceNode && err == nil && i < len(items) {
			p.key, p.value = nil, items[i]
			continue
		}
		i := 0
		for i < len(items) && items[i].Value != p.rest[0] {
			i += 2
		}
		if p.value.Kind != yamlnode.MappingNode || i >= len(items) {
			break
		}
		p.key, p.value = items[i], items[i+1]
	}
	return p, true
}

// spliceScalar replaces one word by another, in any style.
func (e edit) spliceScalar(text []byte) []byte {
	p, ok := e.find(text)
	word := strings.TrimSuffix(marshal(e.value), "\n")
	if !ok || e.appends || len(p.rest) > 0 || p.value.Kind != yamlnode.ScalarNode || strings.Contains(word, "\n") || strings.Contains(word, ": ") {
		return nil
	}
	lines := strings.SplitAfter(string(text), "\n")
	line := []rune(lines[min(p.value.Line, len(lines))-1])
	rest, found := strings.CutPrefix(string(line[min(p.value.Column-1, len(line)):]), p.value.Value)
	if !found || p.value.Value == "" {
		return nil
	}
	lines[p.value.Line-1] = string(line[:p.value.Column-1]) + word + rest
	return []byte(strings.Join(lines, ""))
}

// spliceYAML replaces or adds whole lines, which works in block style.
func (e edit) spliceYAML(text []byte) []byte {
	p, ok := e.find(text)
	if !ok {
		return nil
	}
	lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	splice := func(from, to int, prefix, block string) []byte {
		added := strings.Split(strings.TrimSuffix(block, "\n"), "\n")
		for i, line := range added {
			if line != "" {
				added[i], prefix = prefix+line, strings.Repeat(" ", len(prefix))
			}
		}
		return []byte(strings.Join(slices.Replace(lines, from, to, added...), "\n") + "\n")
	}
	switch inBlock, column := p.value.Style&yamlnode.FlowStyle == 0, p.value.Column-1; {
	case inBlock && p.value.Kind == yamlnode.MappingNode && len(p.rest) > 0:
		end := endOf(lines, p.value.Content[len(p.value.Content)-2].Line, column)
		return splice(end, end, strings.Repeat(" ", column), marshal(e.nested(p.rest)))
	case inBlock && p.value.Kind == yamlnode.SequenceNode && len(p.rest) == 0 && e.appends:
		end := endOf(lines, p.value.Line, column)
		return splice(end, end, strings.Repeat(" ", column), marshal([]any{e.value}))
	case p.key != nil && p.key.Column <= len(lines[p.key.Line-1]):
		first, others, _ := strings.Cut(marshal(map[string]any{p.key.Value: e.nested(p.rest)}), "\n")
		if comment := cmp.Or(p.key.LineComment, p.value.LineComment); comment != "" {
			first += " " + comment
		}
		return splice(p.key.Line-1, endOf(lines, p.key.Line, p.key.Column-1), lines[p.key.Line-1][:p.key.Column-1], first+"\n"+others)
	}
	return nil
}

// endOf returns the number of the last line of the key or the list that starts on a line, at a column.
func endOf(lines []string, line, column int) int {
	for i := line; i < len(lines); i++ {
		content := strings.TrimLeft(lines[i], " ")
		switch indent := len(lines[i]) - len(content); {
		case content == "":
		case indent > column, indent == column && (content == "-" || strings.HasPrefix(content, "- ")):
			line = i + 1
		case content[0] != '#':
			return line
		}
	}
	return line
}

// rewrite writes the whole document again, which keeps its comments and order but not its layout.
func (e edit) rewrite(text []byte) []byte {
	p, ok := e.find(text)
	var added yamlnode.Node
	if !ok || yamlnode.Unmarshal([]byte(marshal(e.nested(p.rest))), &added) != nil {
		return nil
	}
	if value := added.Content[0]; value.Kind == p.value.Kind && (e.appends || len(p.rest) > 0) {
		p.value.Content = append(p.value.Content, value.Content...)
	} else {
		*p.value = *value
	}
	var out bytes.Buffer
	if bytes.HasPrefix(text, []byte("---")) {
		out.WriteString("---\n")
	}
	encoder := yamlnode.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if encoder.Encode(p.root) != nil {
		return nil
	}
	return out.Bytes()
}
