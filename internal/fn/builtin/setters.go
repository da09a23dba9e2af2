package builtin

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/krm"
)

var placeholder = regexp.MustCompile(`\$\{[^}]*\}`)

// setters are values by placeholder, such as ${tag}.
type setters map[string]string

func applySetters(list *krm.List) error {
	data, err := settings(list.Config, nil)
	if err != nil {
		return err
	}
	values := setters{}
	for name, value := range data {
		values["${"+name+"}"] = value
	}
	for _, item := range list.Items {
		values.walk(&yaml.Node{}, item.YNode(), nil, func(path []string, value string, err error) {
			r := krm.Info("set field value to %q", value)
			if err != nil {
				r = krm.Result{Message: err.Error(), Severity: finding.Error}
			}
			list.Results = append(list.Results, r.About(item, strings.Join(path, ".")))
		})
	}
	if list.Results == nil {
		list.Results = append(list.Results, krm.Info("no field has a comment `# kpt-set:` that names one of the setters"))
	}
	return nil
}

func (s setters) walk(key, node *yaml.Node, path []string, report func(path []string, value string, err error)) {
	pattern, marked := strings.CutPrefix(cmp.Or(node.LineComment, key.LineComment), "# kpt-set: ")
	pattern = strings.TrimSpace(pattern)
	if marked && node.Kind != yaml.MappingNode && slices.ContainsFunc(placeholder.FindAllString(pattern, -1), s.has) {
		set := s.setScalar
		if node.Kind == yaml.SequenceNode {
			set = s.setList
		}
		value, err := set(node, pattern)
		report(path, value, err)
		return
	}
	for i, child := range node.Content {
		if node.Kind == yaml.SequenceNode {
			s.walk(&yaml.Node{}, child, append(path, strconv.Itoa(i)), report)
		} else if i%2 == 1 {
			s.walk(node.Content[i-1], child, append(path, node.Content[i-1].Value), report)
		}
	}
}

func (s setters) has(name string) bool {
	_, ok := s[name]
	return ok
}

// setScalar keeps the parts of the present value whose setters are not given.
func (s setters) setScalar(node *yaml.Node, pattern string) (value string, err error) {
	literals := placeholder.Split(pattern, -1)
	for i := range literals {
		literals[i] = regexp.QuoteMeta(literals[i])
	}
	current, n := regexp.MustCompile("^"+strings.Join(literals, "(.+)")+"$").FindStringSubmatch(node.Value), 0
	value = placeholder.ReplaceAllStringFunc(pattern, func(name string) string {
		if n++; s.has(name) {
			return s[name]
		} else if current != nil {
			return current[n]
		}
		err = fmt.Errorf("the setter %s needs a value, since %q does not show its present one", name, node.Value)
		return ""
	})
	// With no tag, it is a number or a boolean if it reads as one and has no quotes.
	if node.Value, node.Tag = value, ""; value == "" {
		node.Style = yaml.DoubleQuotedStyle
	}
	node.Tag = node.ShortTag()
	return value, err
}

func (s setters) setList(node *yaml.Node, pattern string) (string, error) {
	if !s.has(pattern) {
		return "", fmt.Errorf("a list takes one setter and no other text, not %q", pattern)
	}
	list, err := krm.Parse(cmp.Or(s[pattern], "[]"))
	if err != nil || list.Kind != yaml.SequenceNode {
		return "", fmt.Errorf("the setter %s is for a list, and %q is none: write it as [a, b]", pattern, s[pattern])
	}
	node.Content = list.Content
	return s[pattern], nil
}
