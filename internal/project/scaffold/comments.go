package scaffold

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	yamlnode "go.yaml.in/yaml/v3"
)

// restoreComments gives PROJECT, which kubebuilder writes afresh, the comments that it had before.
func (d *draft) restoreComments() error {
	const file = "PROJECT"
	text, err := keepComments(d.before[file], []byte(d.read(file)))
	if err != nil {
		return fmt.Errorf("keeping the comments of %s: %w", file, err)
	}
	return d.write(file, text)
}

// keepComments returns after with the comments of before. One whose field has gone moves to the end.
func keepComments(before, after []byte) ([]byte, error) {
	ownHeader, before := cutHeader(before)
	header, after := cutHeader(after)
	if len(ownHeader) > 0 {
		header = ownHeader
	}
	var old, next yamlnode.Node
	if err := cmp.Or(yamlnode.Unmarshal(before, &old), yamlnode.Unmarshal(after, &next)); err != nil {
		return nil, err
	}
	if comments(&old) == nil {
		return slices.Concat(header, after), nil
	}
	moveComments(&old, &next)
	out := bytes.NewBuffer(slices.Clone(header))
	encoder := yamlnode.NewEncoder(out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(&next); err != nil {
		return nil, err
	}
	for _, comment := range comments(&old) {
		out.WriteString(comment + "\n")
	}
	return out.Bytes(), nil
}

// cutHeader splits a document before its first line of content.
func cutHeader(text []byte) (header, rest []byte) {
	end := 0
	for line := range strings.Lines(string(text)) {
		if content := strings.TrimSpace(line); content != "" && content != "---" && content[0] != '#' {
			break
		}
		end += len(line)
	}
	return text[:end], text[end:]
}

func comments(node *yamlnode.Node) (all []string) {
	for _, comment := range []string{node.HeadComment, node.LineComment, node.FootComment} {
		if comment != "" {
			all = append(all, comment)
		}
	}
	for _, child := range node.Content {
		all = append(all, comments(child)...)
	}
	return all
}

// moveComments pairs fields by name, and a list's items by place, since kubebuilder only appends.
// What has no place in next stays in old.
func moveComments(old, next *yamlnode.Node) {
	next.HeadComment, old.HeadComment = old.HeadComment, ""
	next.FootComment, old.FootComment = old.FootComment, ""
	switch {
	case old.Kind != next.Kind:
	case next.Kind == yamlnode.ScalarNode:
		next.LineComment, old.LineComment = old.LineComment, ""
	case next.Kind == yamlnode.MappingNode:
		for field := range slices.Chunk(old.Content, 2) {
			for same := range slices.Chunk(next.Content, 2) {
				if field[0].Value == same[0].Value {
					moveComments(field[0], same[0])
					moveComments(field[1], same[1])
				}
			}
		}
	default:
		for i := range min(len(old.Content), len(next.Content)) {
			moveComments(old.Content[i], next.Content[i])
		}
	}
}
