package yamledit

import (
	"bytes"
	"reflect"
	"slices"
	"strconv"

	"github.com/slipway-dev/slipway/internal/manifest"
)

// Remove takes out the field or the list's item at path, if there is one.
func Remove(document []byte, path ...string) ([]byte, error) {
	text := manifest.Normalize(document)
	want, err := decode(text)
	if err != nil {
		return nil, err
	}
	above, last := path[:len(path)-1], path[len(path)-1]
	holder, isRemoved := without(valueAt(want, above), last)
	if !isRemoved {
		return document, nil
	}
	want = edit{}.expect(want, above, holder)
	if changed := cutLines(text, path); changed != nil {
		if got, err := decode(changed); err == nil && reflect.DeepEqual(got, want) {
			return manifest.SavedLike(document, changed), nil
		}
	}
	return Set(document, holder, above...)
}

func valueAt(value any, path []string) any {
	for _, step := range path {
		list, isList := value.([]any)
		mapping, _ := value.(map[string]any)
		if i, err := strconv.Atoi(step); isList && err == nil && i < len(list) {
			value = list[i]
		} else {
			value = mapping[step]
		}
	}
	return value
}

func without(holder any, step string) (rest any, isRemoved bool) {
	switch holder := holder.(type) {
	case []any:
		if i, err := strconv.Atoi(step); err == nil && i < len(holder) {
			return slices.Delete(holder, i, i+1), true
		}
	case map[string]any:
		_, isRemoved = holder[step]
		delete(holder, step)
	}
	return holder, isRemoved
}

// cutLines removes the line on which a value begins, and those below it that are indented further.
func cutLines(text []byte, path []string) []byte {
	documents, _ := manifest.Parse("", text) // it has been decoded
	lines := bytes.SplitAfter(text, []byte("\n"))
	first := documents[0].At(path...).Line - 1
	if first < 0 || first >= len(lines) {
		return nil
	}
	indentOf := func(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " ")) }
	end := first + 1
	for end < len(lines) && indentOf(lines[end]) > indentOf(lines[first]) {
		end++
	}
	return bytes.Join(slices.Delete(lines, first, end), nil)
}
