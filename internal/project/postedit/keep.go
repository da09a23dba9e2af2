package postedit

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Keep returns a generated object with each difference from the committed one that the edits account for.
// What then still differs is out of date. No value is kept that holds one of the outdated texts, such as
// the version of the release before. Neither object is changed.
func (edits Edits) Keep(committed, generated map[string]any, outdated ...string) map[string]any {
	if len(edits) == 0 {
		return generated
	}
	keyCounts := map[string]int{}
	countKeys(generated, keyCounts)
	for _, e := range edits {
		generated = keeper{e, outdated, keyCounts}.inMap(place{}, committed, generated)
	}
	return generated
}

type keeper struct {
	edit
	outdated []string
	// keyCounts says how often the generated object has each key.
	keyCounts map[string]int
}

func countKeys(value any, counts map[string]int) {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			counts[key]++
			countKeys(child, counts)
		}
	case []any:
		for _, item := range value {
			countKeys(item, counts)
		}
	}
}

// place is where a value is in an object.
type place struct {
	// key is the nearest key above it, and parent the one above that.
	key, parent string
	// field is the name of the nearest property, if it is in a CRD's schema.
	field string
}

func (p place) below(key string) place {
	if p.key == "properties" {
		return place{key: key, parent: p.key, field: key}
	}
	return place{key: key, parent: p.key, field: p.field}
}

// in returns the value to have in one place. A value that is absent is nil.
func (k keeper) in(at place, committed, generated any) any {
	if reflect.DeepEqual(committed, generated) {
		return generated
	}
	committedMap, wasMap := committed.(map[string]any)
	generatedMap, isMap := generated.(map[string]any)
	if wasMap && isMap {
		return k.inMap(at, committedMap, generatedMap)
	}
	committedList, wasList := committed.([]any)
	generatedList, isList := generated.([]any)
	if wasList && isList {
		return k.inList(at, committedList, generatedList)
	}
	if k.isOutdated(committed) {
		return generated
	}
	if k.namesPlace(at, committed) || k.namesChange(committed, generated) {
		return committed
	}
	return generated
}

func (k keeper) inMap(at place, committed, generated map[string]any) map[string]any {
	keys := slices.Concat(slices.Collect(maps.Keys(committed)), slices.Collect(maps.Keys(generated)))
	slices.Sort(keys)
	result := map[string]any{}
	for _, key := range slices.Compact(keys) {
		value := k.in(at.below(key), committed[key], generated[key])
		_, isGenerated := generated[key]
		if value != nil || isGenerated && generated[key] == nil {
			result[key] = value
		}
	}
	return result
}

func (k keeper) inList(at place, committed, generated []any) []any {
	partners := pair(committed, generated)
	result := []any{}
	for i, item := range generated {
		switch partner := slices.Index(partners, i); {
		case partner >= 0:
			result = append(result, k.in(at, committed[partner], item))
		case !k.namesItem(item): // else the edit removes it
			result = append(result, item)
		}
	}
	for i, item := range committed {
		isAdded := partners[i] < 0 && k.namesItem(item) && !k.isOutdated(item)
		if isAdded {
			result = slices.Insert(result, min(i, len(result)), item)
		}
	}
	return result
}

// pair returns, for each committed item, the index of the generated item that it came from, or -1.
// Items are paired by their names or their content, and those with neither by their position.
func pair(committed, generated []any) []int {
	partners := make([]int, len(committed))
	for i, item := range committed {
		partners[i] = slices.IndexFunc(generated, func(other any) bool {
			return reflect.DeepEqual(item, other) || nameOf(item) != "" && nameOf(item) == nameOf(other)
		})
		if slices.Contains(partners[:i], partners[i]) {
			partners[i] = -1
		}
	}
	if len(committed) != len(generated) {
		return partners
	}
	for i, item := range committed {
		if partners[i] < 0 && nameOf(item) == "" && !slices.Contains(partners, i) {
			partners[i] = i
		}
	}
	return partners
}

func nameOf(item any) string {
	object, _ := item.(map[string]any)
	name, _ := object["name"].(string)
	return name
}

func (k keeper) isOutdated(value any) bool {
	return slices.ContainsFunc(k.outdated, func(text string) bool { return strings.Contains(fmt.Sprint(value), text) })
}

// namesPlace reports whether the edit is about a place that has the committed value.
func (k keeper) namesPlace(at place, committed any) bool {
	keyWords := word.FindAllString(at.key, -1)
	namesKey := len(keyWords) > 0 && k.words[keyWords[len(keyWords)-1]]
	switch inSchema := k.namesSchemaPath && at.field != ""; {
	case inSchema && (at.field == "spec" || at.field == "status"):
		return k.words[at.field] && namesKey // nearly every path leads through one of these
	case inSchema:
		return k.words[at.field]
	case !namesKey:
		return false
	case committed == nil, k.keyCounts[at.key] <= 1:
		return true
	}
	// A key such as image or name is in many places, so the edit must also name the one above, or the value.
	return k.words[at.parent] || k.namesAll(valueWords(committed))
}

// namesChange reports whether the edit names the words that it takes out of a text, or else those that it puts in.
func (e edit) namesChange(committed, generated any) bool {
	after, wasText := committed.(string)
	before, isText := generated.(string)
	if !wasText || !isText {
		return false
	}
	removed := wordsOnlyIn(before, after)
	if len(removed) > 0 {
		return e.namesAll(removed)
	}
	return e.namesAll(wordsOnlyIn(after, before))
}

func wordsOnlyIn(text, other string) []string {
	others := word.FindAllString(other, -1)
	return slices.DeleteFunc(word.FindAllString(text, -1), func(w string) bool { return slices.Contains(others, w) })
}

// namesItem reports whether the edit has an item's name, or all the values of one with no name.
func (e edit) namesItem(item any) bool {
	if name := nameOf(item); name != "" {
		return e.namesAll(valueWords(name))
	}
	return e.namesAll(valueWords(item))
}

func (e edit) namesAll(words []string) bool {
	return len(words) > 0 && !slices.ContainsFunc(words, func(w string) bool { return !e.words[w] })
}

func valueWords(value any) (words []string) {
	switch value := value.(type) {
	case map[string]any:
		return valueWords(slices.Collect(maps.Values(value)))
	case []any:
		for _, item := range value {
			words = append(words, valueWords(item)...)
		}
		return words
	}
	return word.FindAllString(fmt.Sprint(value), -1)
}
