package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"strings"
)

var (
	// setting matches a password in a file of settings or in a connection string.
	setting = regexp.MustCompile(`(?i)(?:pass(?:word|wd|phrase)?|pwd|secret|token|key)["']?[ \t]*[:=][ \t]*(?:"([^"\n]+)"|'([^'\n]+)'|([^\s;&"']+))`)
	// login matches user:password, alone or at the start of a connection string that has no scheme.
	login = regexp.MustCompile(`^[\w.@+-]+:([^\s/]\S*?)(?:@[^@\s]*)?$`)
	// authorization matches the value of a header of that name.
	authorization = regexp.MustCompile(`^(?i:basic|bearer) +(\S+)$`)
)

// maxNesting bounds how often a part is taken apart again.
const maxNesting = 4

// partsOf returns a value, and what a program may take out of it and print alone.
func partsOf(value string) []string {
	var parts []string
	seen := map[string]bool{"": true}
	level := []string{value}
	for range maxNesting {
		var next []string
		for _, part := range level {
			part = strings.TrimSpace(part)
			if !seen[part] {
				seen[part] = true
				parts = append(parts, part)
				next = append(next, split(part)...)
			}
		}
		level = next
	}
	return parts
}

// split takes a value apart by one level.
func split(value string) (parts []string) {
	if json.Valid([]byte(value)) {
		return jsonFields(value)
	}
	for _, s := range findCredentials(value) {
		found := value[s.start:s.end]
		unescaped, _ := url.PathUnescape(found) // empty if it has a bare %
		parts = append(parts, found, unescaped)
	}
	for _, pattern := range []*regexp.Regexp{setting, login, authorization} {
		for _, match := range pattern.FindAllStringSubmatch(value, -1) {
			parts = append(parts, match[1:]...)
		}
	}
	// A basic-auth header, and the auth field of a registry's login, hold user:password in base64.
	if decoded, err := base64.StdEncoding.DecodeString(value); err == nil && login.Match(decoded) {
		parts = append(parts, string(decoded))
	}
	return parts
}

// recordFields is the most values that a record of credentials has. JSON with more is a program's whole configuration.
const recordFields = 20

var (
	// plainSetting matches a name, a host or a version.
	plainSetting = regexp.MustCompile(`^([a-z]+([-_.]([a-z]+|[0-9]{1,2}))*|[0-9]{1,3}(\.[0-9]{1,3})+)$`)
	// confidentialKey matches a key below which even a plain word may be a secret.
	confidentialKey = regexp.MustCompile(`(?i)pass|pwd|secret|token|key|cred|salt|private|auth|login|phrase|cookie|session|^(value|pw|pin)$`)
)

// jsonFields returns the strings and the long numbers in valid JSON, without the keys. Of a whole configuration it
// leaves out the plain settings, as split does for any other format: they are the names that a report is about.
func jsonFields(valid string) []string {
	var root any
	decoder := json.NewDecoder(strings.NewReader(valid))
	decoder.UseNumber()
	_ = decoder.Decode(&root) // it is valid

	var fields, plain []string
	var walk func(value any, isConfidential bool)
	walk = func(value any, isConfidential bool) {
		switch value := value.(type) {
		case string:
			if !isConfidential && plainSetting.MatchString(value) {
				plain = append(plain, value)
			} else {
				fields = append(fields, value)
			}
		case json.Number:
			if len(value) >= fragment {
				fields = append(fields, value.String())
			}
		case []any:
			for _, element := range value {
				walk(element, isConfidential)
			}
		case map[string]any:
			for key, member := range value {
				walk(member, isConfidential || confidentialKey.MatchString(key))
			}
		}
	}
	walk(root, false)
	if len(fields)+len(plain) > recordFields {
		return fields
	}
	return append(fields, plain...)
}
