package builtin

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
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
		for _, f := range fieldsOf(item.YNode()) {
			pattern := f.setterPattern()
			if f.value.Kind == yaml.MappingNode || !slices.ContainsFunc(placeholder.FindAllString(pattern, -1), values.has) {
				continue
			}
			set := values.setScalar
			if f.value.Kind == yaml.SequenceNode {
				set = values.setList
			}
			value, err := set(f.value, pattern)
			r := krm.Info("set field value to %q", value)
			if err != nil {
				r = krm.Result{Message: err.Error(), Severity: finding.Error}
			}
			list.Results = append(list.Results, r.About(item, f.path))
		}
	}
	if list.Results == nil {
		list.Results = append(list.Results, krm.Info("no field has a comment `# kpt-set:` that names one of the setters"))
	}
	return nil
}

// setterMark begins the comment of a field that setters fill.
const setterMark = "kpt-set: "

// setterPattern returns the rest of that comment, or "".
func (f field) setterPattern() string {
	comment := f.value.LineComment
	if comment == "" && f.key != nil {
		comment = f.key.LineComment
	}
	if pattern, isMarked := strings.CutPrefix(comment, "# "+setterMark); isMarked {
		return strings.TrimSpace(pattern)
	}
	return ""
}

// presentValues returns what stands in a value for each placeholder of a pattern, or nil if the two do not fit.
func presentValues(pattern, value string) []string {
	literals := placeholder.Split(pattern, -1)
	for i := range literals {
		literals[i] = regexp.QuoteMeta(literals[i])
	}
	if match := regexp.MustCompile("^" + strings.Join(literals, "(.+)") + "$").FindStringSubmatch(value); match != nil {
		return match[1:]
	}
	return nil
}

func (s setters) has(name string) bool {
	_, ok := s[name]
	return ok
}

// setScalar keeps the parts of the present value whose setters are not given.
func (s setters) setScalar(node *yaml.Node, pattern string) (value string, err error) {
	current, n := presentValues(pattern, node.Value), -1
	value = placeholder.ReplaceAllStringFunc(pattern, func(name string) string {
		if n++; s.has(name) {
			return s[name]
		} else if current != nil {
			return current[n]
		}
		err = fmt.Errorf("the setter %s needs a value, since %q does not show its present one", name, node.Value)
		return ""
	})
	retype(node, value)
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
