// Package postedit knows the edits that a Makefile makes to generated files afterwards, with sed, yq
// and the like. slipway runs none of them. It reads their words, to tell a difference that such an
// edit made from one that shows a file to be out of date.
package postedit

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project/makefile"
)

// Edits are the commands of a Makefile that change files in place.
type Edits []edit

// edit is one line of a recipe, with the scripts and patches that it names.
type edit struct {
	// files are the patterns of the files and directories that it names, as absolute paths.
	files []string
	// words are all its other words.
	words map[string]bool
	// namesSchemaPath is set if it gives the whole path to a field of a CRD's schema.
	namesSchemaPath bool
}

// Generator is a program whose output a Makefile may edit.
type Generator struct {
	call    *regexp.Regexp
	targets []string
}

// The generators, with the targets that run them.
var (
	ControllerGen = Generator{regexp.MustCompile(`controller-gen\S* .*paths=`), []string{"generate", "manifests"}}
	OperatorSDK   = Generator{regexp.MustCompile(`\bgenerate +bundle\b`), []string{"bundle"}}
)

var (
	// writes matches a command that may change a file which exists already.
	writes = regexp.MustCompile(`\b(g?sed|yq|perl|awk)\S*\s(.*\s)?(-[a-zA-Z]*i|--in-?place)|` +
		`(^|[\s;&|(])(patch|git apply|mv|sponge|python3?|go run)\s`)
	subMake   = regexp.MustCompile(`(?:^|[\s;&|(])make +([\w./ -]+)`)
	pathLike  = regexp.MustCompile(`[\w.*/+-]+`)
	word      = regexp.MustCompile(`\w+(-\w+)*`)
	scriptExt = []string{".sh", ".bash", ".py", ".go", ".sed", ".yq", ".jq", ".patch", ".diff"}
)

// After returns the edits that the Makefile in dir makes once a generator has run.
func After(g Generator, dir string) Edits {
	var edits Edits
	for _, command := range CommandsAfter(g, dir) {
		text := withScripts(dir, command)
		if writes.MatchString(text) {
			edits = append(edits, readEdit(dir, text))
		}
	}
	return edits
}

// CommandsAfter returns all that the Makefile in dir runs between a generator's call and the end of its target.
func CommandsAfter(g Generator, dir string) (commands []string) {
	// Makefiles mostly find their tools and their own directory by running a shell, which slipway does not.
	known := map[string]string{"CONTROLLER_GEN": "controller-gen", "YQ": "yq", "SED": "sed", "MAKE": "make", "CURDIR": "."}
	rules := makefile.Load(dir, known, func(string) string { return "." })
	for _, target := range g.targets {
		generated := false
		for _, command := range withSubMakes(rules, target, map[string]bool{}) {
			call := g.call.FindStringIndex(command)
			if call != nil && !generated {
				generated = true
				_, command, _ = strings.Cut(strings.ReplaceAll(command[call[1]:], "&&", ";"), ";")
			}
			command = strings.TrimSpace(command)
			if generated && command != "" && !strings.HasPrefix(command, "#") {
				commands = append(commands, command)
			}
		}
	}
	return commands
}

// withSubMakes returns a target's commands, each followed by those of the targets that it has Make run.
func withSubMakes(rules *makefile.Makefile, target string, seen map[string]bool) (commands []string) {
	if seen[target] {
		return nil
	}
	seen[target] = true
	for _, command := range rules.Commands(target) {
		commands = append(commands, command)
		for _, call := range subMake.FindAllStringSubmatch(command, -1) {
			for name := range strings.FieldsSeq(call[1]) {
				commands = append(commands, withSubMakes(rules, name, seen)...)
			}
		}
	}
	return commands
}

// withScripts returns a command followed by the text of the scripts and patches that it names.
func withScripts(dir, command string) string {
	text := command
	for _, name := range pathLike.FindAllString(command, -1) {
		if slices.Contains(scriptExt, filepath.Ext(name)) {
			script, _ := manifest.ReadText(filepath.Join(dir, name)) // it may be no file at all
			text += "\n" + string(script)
		}
	}
	return text
}

func readEdit(dir, text string) edit {
	e := edit{
		words:           map[string]bool{},
		namesSchemaPath: strings.Contains(text, "openAPIV3Schema.") && !searchesTree.MatchString(text),
	}
	for _, token := range pathLike.FindAllString(text, -1) {
		pattern := filePattern(dir, token)
		if pattern != "" {
			e.files = append(e.files, pattern)
			continue
		}
		for _, w := range word.FindAllString(token, -1) {
			e.words[w] = true
		}
	}
	return e
}

// searchesTree matches yq's operator for every node below one.
var searchesTree = regexp.MustCompile(`[\s('"|]\.\.[\s|)]`)

// filePattern returns the path in the project that a token names, or "". Its leading parts may stand
// for the project's directory, as a variable's name or a patch's a/ and b/ do.
func filePattern(dir, token string) string {
	parts := strings.Split(token, "/")
	for start := range parts {
		name := filepath.Join(parts[start:]...)
		if !strings.Contains(name, "/") && (start > 0 || !manifest.HasExtension(name)) {
			continue // a plain word, which a directory may happen to be called
		}
		if _, err := os.Stat(filepath.Join(dir, filepath.Dir(name))); err == nil {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

// Of returns the edits that name a file, or its directory.
func (edits Edits) Of(file string) Edits {
	return slices.DeleteFunc(slices.Clone(edits), func(e edit) bool {
		return !slices.ContainsFunc(e.files, func(pattern string) bool {
			matches, _ := filepath.Match(pattern, file)
			return matches || pattern == file || strings.HasPrefix(file, pattern+string(filepath.Separator))
		})
	})
}
