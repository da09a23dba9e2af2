package krm

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// graft gives next the comments, the order of keys and the spelling of old, wherever the two correspond.
// kyaml's own does that by position in a list, and so leaves a comment on another element.
// text is further text whose comments next may have picked up on its way.
func graft(old, next *yaml.Node, text []byte) {
	var known map[string]bool
	dress(old, next, func(comment string) bool {
		if known == nil {
			known = map[string]bool{"": true}
			for line := range strings.Lines(string(text) + "\n" + commentsOf(old)) {
				known[strings.TrimSpace(line)] = true
			}
		}
		return !slices.ContainsFunc(strings.Split(comment, "\n"), func(line string) bool { return !known[strings.TrimSpace(line)] })
	})
}

func commentsOf(node *yaml.Node) string {
	var all strings.Builder
	var walk func(*yaml.Node)
	walk = func(n *yaml.Node) {
		all.WriteString(n.HeadComment + "\n" + n.LineComment + "\n" + n.FootComment + "\n")
		for _, child := range n.Content {
			walk(child)
		}
	}
	walk(node)
	return all.String()
}

// dress does the work of graft. A comment that isKnown has only wandered, as they do between parsers, so old's place for it counts.
func dress(old, next *yaml.Node, isKnown func(string) bool) {
	if next.HeadComment == "" || isKnown(next.HeadComment) {
		next.HeadComment = old.HeadComment
	}
	if next.FootComment == "" || isKnown(next.FootComment) {
		next.FootComment = old.FootComment
	}
	if next.LineComment == "" {
		next.LineComment = old.LineComment
	}
	if next.Anchor == "" {
		next.Anchor = old.Anchor // one that no alias uses, since the others were expanded
	}
	quoted := yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle
	switch {
	case old.Kind != next.Kind:
	case next.Kind == yaml.ScalarNode:
		if sameScalar(old, next) {
			next.Value, next.Tag, next.Style = old.Value, old.Tag, old.Style
		} else if old.Style&quoted != 0 && next.Style == 0 && next.ShortTag() == yaml.NodeTagString && !strings.Contains(next.Value, "\n") {
			next.Style = old.Style
		}
	case len(old.Content) == 0:
		if len(next.Content) == 0 {
			next.Style = old.Style
		}
	case next.Kind == yaml.MappingNode:
		keepStyle(old, next)
		dressMapping(old, next, isKnown)
	default:
		keepStyle(old, next)
		dressList(old, next, isKnown)
	}
}

// keepStyle gives a collection its earlier style, unless that is brackets or braces and a value in it has gained a comment.
func keepStyle(old, next *yaml.Node) {
	if old.Style&yaml.FlowStyle == 0 || !slices.ContainsFunc(next.Content, hasLineComment) || slices.ContainsFunc(old.Content, hasLineComment) {
		next.Style = old.Style
	}
}

func hasLineComment(node *yaml.Node) bool {
	return node.LineComment != "" || slices.ContainsFunc(node.Content, hasLineComment)
}

func dressMapping(old, next *yaml.Node, isKnown func(string) bool) {
	at := make(map[string]int, len(next.Content)/2)
	for i := 0; i < len(next.Content); i += 2 {
		at[keyOf(next.Content[i])] = i
	}
	ordered := make([]*yaml.Node, 0, len(next.Content))
	for i := 0; i < len(old.Content); i += 2 {
		oldKey, oldValue := old.Content[i], old.Content[i+1]
		j, kept := at[keyOf(oldKey)]
		if !kept {
			// It went with the protocol's annotations.
			if oldKey.Value == "annotations" && len(oldValue.Content) == 0 && Text(oldValue) == "" {
				ordered = append(ordered, shallow(oldKey), shallow(oldValue))
			}
			continue
		}
		key, value := next.Content[j], next.Content[j+1]
		next.Content[j] = nil
		if key.LineComment == oldValue.LineComment {
			key.LineComment = ""
		}
		if value.LineComment == oldKey.LineComment {
			value.LineComment = ""
		}
		dress(oldKey, key, isKnown)
		dress(oldValue, value, isKnown)
		key.Value, key.Tag, key.Style = oldKey.Value, oldKey.Tag, oldKey.Style
		ordered = append(ordered, key, value)
	}
	for j := 0; j < len(next.Content); j += 2 {
		if next.Content[j] != nil {
			ordered = append(ordered, next.Content[j], next.Content[j+1])
		}
	}
	next.Content = ordered
}

// dressList pairs the elements that are equal, then those with one name, then what is left in the same place.
func dressList(old, next *yaml.Node, isKnown func(string) bool) {
	if len(old.Content) == 1 && len(next.Content) == 1 {
		dress(old.Content[0], next.Content[0], isKnown)
		return
	}
	before, after := slices.Clone(old.Content), slices.Clone(next.Content)
	for _, identify := range []func(int, *yaml.Node) any{
		func(_ int, n *yaml.Node) any { return meaning(n) },
		func(i int, n *yaml.Node) any {
			if name := Text(Field(n, "name")); name != "" {
				return name
			}
			return i
		},
	} {
		waiting := map[any][]int{}
		for i, element := range before {
			if element != nil {
				id := identify(i, element)
				waiting[id] = append(waiting[id], i)
			}
		}
		for j, element := range after {
			if element == nil {
				continue
			}
			if id := identify(j, element); len(waiting[id]) > 0 {
				dress(before[waiting[id][0]], element, isKnown)
				before[waiting[id][0]], after[j], waiting[id] = nil, nil, waiting[id][1:]
			}
		}
	}
}
