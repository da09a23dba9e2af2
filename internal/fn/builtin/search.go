package builtin

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/fn/krm"
)

// search is the config of search-replace.
type search struct {
	value, path, file    string
	pattern              *regexp.Regexp
	putValue, putComment string
}

var searchKeys = []string{"by-value", "by-value-regex", "by-path", "by-file-path", "put-value", "put-comment"}

func braceGlobs(config *yaml.Node) string {
	if strings.Contains(krm.Text(krm.Field(config, "data", "by-file-path")), "{") {
		return "braces in by-file-path"
	}
	return ""
}

func searchOf(config *yaml.Node) (s search, err error) {
	data, err := settings(config, nil)
	if err != nil {
		return s, err
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if !slices.Contains(searchKeys, key) {
			return s, fmt.Errorf("its config has the key %q: it takes %s", key, strings.Join(searchKeys, ", "))
		}
	}
	s = search{value: data["by-value"], path: data["by-path"], file: data["by-file-path"], putValue: data["put-value"], putComment: data["put-comment"]}
	if pattern := data["by-value-regex"]; pattern != "" {
		if s.value != "" {
			return s, errors.New("its config has both by-value and by-value-regex: keep one of them")
		}
		s.pattern, err = regexp.Compile(pattern)
	}
	return s, err
}

func searchReplace(list *krm.List) error {
	s, err := searchOf(list.Config)
	if err != nil {
		return err
	}
	verb := "Matched field value"
	if s.putValue+s.putComment != "" {
		verb = "Mutated field value to"
	}
	for _, item := range list.Items {
		if s.file != "" && !matchesPath(strings.Split(s.file, "/"), strings.Split(item.Path, "/"), matchesFileName) {
			continue
		}
		if s.createsField() {
			if err := s.create(item); err != nil {
				return fmt.Errorf("%s: %s: %w", item, s.path, err)
			}
			list.Results = append(list.Results, krm.Info("%s %q", verb, s.putValue).About(item, s.path))
			continue
		}
		for _, f := range fieldsOf(item.YNode()) {
			if !s.matches(f) {
				continue
			}
			if err := s.put(f); err != nil {
				return err
			}
			shown := f.value.Value
			if f.isList() {
				shown = "[" + strings.Join(valuesOf(f.value), ", ") + "]"
			}
			list.Results = append(list.Results, krm.Info("%s %q", verb, shown).About(item, f.path))
		}
	}
	if list.Results == nil {
		list.Results = append(list.Results, krm.Info("no matches"))
	}
	return nil
}

func (s search) hasValue() bool { return s.value != "" || s.pattern != nil }

// createsField reports whether it names one field and its value, which every object then gets.
func (s search) createsField() bool {
	return s.putValue != "" && !s.hasValue() && !strings.ContainsAny(s.path, "*[") && !slices.Contains(strings.Split(s.path, "."), "")
}

func (s search) create(item krm.Item) error {
	keys := strings.Split(s.path, ".")
	holder, err := item.Pipe(yaml.LookupCreate(yaml.MappingNode, keys[:len(keys)-1]...))
	if err != nil {
		return err
	}
	if holder.YNode().Kind != yaml.MappingNode {
		return errors.New("the path leads through a field that is no mapping")
	}
	last := keys[len(keys)-1]
	value := krm.Field(holder.YNode(), last)
	if value == nil || value.Kind != yaml.ScalarNode {
		krm.Set(holder.YNode(), last, "")
		value = krm.Field(holder.YNode(), last)
		value.Style = 0
	}
	retype(value, s.putValue)
	return nil
}

func (s search) matches(f field) bool {
	if s.path != "" && !matchesPath(strings.Split(s.path, "."), strings.Split(f.path, "."), matchesKey) {
		return false
	}
	switch {
	case f.isList():
		return s.path != "" && s.putComment != "" && len(f.value.Content) > 0
	case !f.isScalar():
		return false
	case s.pattern != nil:
		return s.pattern.MatchString(f.value.Value)
	case s.value != "":
		return s.value == f.value.Value
	}
	return s.path != ""
}

func (s search) put(f field) error {
	if f.isList() {
		f.comment(s.putComment)
		return nil
	}
	if s.putComment != "" {
		comment, err := s.expand(s.putComment, f.value.Value)
		if err != nil {
			return err
		}
		f.comment(comment)
	}
	if s.putValue == "" {
		return nil
	}
	value, err := s.expand(s.putValue, f.value.Value)
	retype(f.value, value)
	return err
}

var captureGroup = regexp.MustCompile(`\$\{\d+\}`)

// expand puts what the pattern has captured of a value in the place of each ${1}.
func (s search) expand(template, value string) (text string, err error) {
	if s.pattern == nil {
		return template, nil
	}
	captured := s.pattern.FindStringSubmatch(value)
	text = captureGroup.ReplaceAllStringFunc(template, func(group string) string {
		n, _ := strconv.Atoi(strings.Trim(group, "${}"))
		if n < 1 || n >= len(captured) {
			err = fmt.Errorf("by-value-regex has no group for %s", group)
			return group
		}
		return captured[n]
	})
	return text, err
}

// matchesPath reports whether some steps match a pattern in which ** stands for any number of them.
func matchesPath(pattern, steps []string, matches func(pattern, step string) bool) bool {
	// reached[i] says whether the pattern so far matches the first i steps.
	reached := make([]bool, len(steps)+1)
	reached[0] = true
	for _, part := range pattern {
		next := make([]bool, len(reached))
		for i := range next {
			if part == "**" {
				next[i] = reached[i] || i > 0 && next[i-1]
			} else {
				next[i] = i > 0 && reached[i-1] && matches(part, steps[i-1])
			}
		}
		reached = next
	}
	return reached[len(steps)]
}

func matchesFileName(pattern, name string) bool {
	isSo, _ := path.Match(pattern, name) // a malformed pattern matches nothing
	return isSo
}

// matchesKey takes * for any key, and for any index as in ports[*].
func matchesKey(pattern, step string) bool {
	wantedKey, wantedIndex, _ := strings.Cut(pattern, "[")
	key, index, isElement := strings.Cut(step, "[")
	if pattern == "*" || pattern == step {
		return true
	}
	return isElement && (wantedKey == "*" || wantedKey == key) && (wantedIndex == "*]" || wantedIndex == index)
}
