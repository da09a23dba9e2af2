package words

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file has the words of Helm, and of the API server where Helm passes them on.

// NotHelms reports whether Helm refuses an object because it exists, and is not part of the release.
func NotHelms(text string) bool {
	return strings.Contains(text, "cannot be imported into the current release")
}

// ReleaseTooLarge reports whether the Secret in which Helm stores a release is past its limit.
func ReleaseTooLarge(text string) bool {
	return strings.Contains(text, "sh.helm.release.v1") && strings.Contains(text, "Too long") || hasAny(text, "create: failed to create: Request entity too large", "create: failed to create: etcdserver: request is too large")
}

var (
	conflictingManager = regexp.MustCompile(`conflicts? with "([^"]+)"`)
	conflictingField   = regexp.MustCompile(`conflicts? with "[^"]+"[^:]*:(?: -)? (\.\S+)`)
	listKey            = regexp.MustCompile(`\[[^]]*\]`)
)

// ConflictingManagers returns those whose fields a server-side apply would have changed, sorted.
func ConflictingManagers(text string) (managers []string) {
	for _, m := range conflictingManager.FindAllStringSubmatch(text, -1) {
		managers = append(managers, m[1])
	}
	slices.Sort(managers)
	return slices.Compact(managers)
}

// ConflictingField returns the first of those fields, without the keys of list items.
func ConflictingField(text string) string {
	if m := conflictingField.FindStringSubmatch(text); m != nil {
		return strings.TrimPrefix(listKey.ReplaceAllString(m[1], ""), ".")
	}
	return ""
}

// Names reports whether an error is about an object, in any of the ways in which Helm and the API server name one.
func Names(text, kind, name string) bool {
	isNamed := hasAny(text, strconv.Quote(name), "/"+name+" ", "/"+name+";")
	return isNamed && strings.Contains(strings.ToLower(text), strings.ToLower(kind))
}

var (
	unknownField = regexp.MustCompile(`unknown field \\*"([^"\\]+)`)
	listIndex    = regexp.MustCompile(`\[\d+\]`)
)

// DroppedField returns the field of which the API server warns that it is not in the schema, as a client logs that.
func DroppedField(line string) string {
	if m := unknownField.FindStringSubmatch(line); m != nil {
		return listIndex.ReplaceAllString(m[1], "[]")
	}
	return ""
}
