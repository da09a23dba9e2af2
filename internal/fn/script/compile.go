package script

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/script/engine"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Source is a script, and where its imports are found. One of File, Module and Text names it.
type Source struct {
	// Dir is the directory that imports cannot leave.
	Dir string
	// Libraries are directories that are searched after it.
	Libraries []string

	// File is a path from Dir.
	File string
	// Module is what an import in Dir would name.
	Module string
	// Text is the script itself, which errors call Name: a word in angle brackets.
	Text, Name string

	// Command, if set, is given the script's default export.
	Command *Command
}

// InlineName is the Name of code from the command line, which has the commonest imports without asking.
const InlineName = "<exec>"

// Command is jk's generate, transform or validate, with its flags.
type Command struct {
	Name      string `json:"-"`
	Stdout    bool   `json:"stdout"`
	Overwrite bool   `json:"overwrite"`
	InPlace   bool   `json:"inPlace"`
	Strict    bool   `json:"strict"`
}

// Import is a file that a program was made from, and the name that it was first asked for by.
type Import struct{ Path, Specifier string }

// Compile bundles a file with its imports, which it finds as `jk run FILE` does.
// Run it with the file's directory as Options.ScriptDir or InputDir.
func Compile(path string) (Program, error) {
	p, _, err := Source{Dir: filepath.Dir(path), File: filepath.Base(path)}.Compile()
	return p, err
}

// Compile bundles the script. A mistake in it, or in what it imports, is a finding.Invalid.
func (s Source) Compile() (Program, []Import, error) {
	r, err := newResolver(s)
	if err != nil {
		return Program{}, nil, manifest.Unreadable(filepath.Join(s.Dir, s.File), err)
	}
	defer r.close()
	if r.main, err = r.findMain(); err != nil {
		return Program{}, nil, err
	}
	var inject []string
	if s.Name == InlineName {
		inject = []string{"@jkcfg/std/internal/inline"}
	}
	result := api.Build(api.BuildOptions{
		EntryPoints: []string{entryName}, Outfile: "bundle.js", AbsWorkingDir: "/", Bundle: true,
		Plugins: []api.Plugin{{Name: "jk", Setup: r.setup}}, Inject: inject,
		// goja has no modules. A bundle that exports nothing is the body of a function, where await may stand.
		Format: api.FormatESModule, Platform: api.PlatformNeutral,
		Banner: map[string]string{"js": "(async function (" + engine.HostName + ") {"}, Footer: map[string]string{"js": "})"},
		Target:    api.ES2022,
		Supported: map[string]bool{"async-generator": false, "for-await": false, "dynamic-import": false, "import-meta": false, "hashbang": false},
		KeepNames: true, LegalComments: api.LegalCommentsNone,
		Sourcemap: api.SourceMapExternal, SourcesContent: api.SourcesContentExclude,
	})
	if err := r.explain(result); err != nil {
		return Program{}, nil, err
	}
	p := Program{Name: r.main.path, NeedsSchemas: r.needsSchemas()}
	for _, file := range result.OutputFiles {
		if strings.HasSuffix(file.Path, ".map") {
			p.SourceMap = string(file.Contents)
		} else {
			p.Code = string(file.Contents)
		}
	}
	return p, r.imports(), nil
}

// explain returns esbuild's errors as findings, with the one warning that would otherwise be a puzzle when the script runs.
func (r *resolver) explain(result api.BuildResult) error {
	messages := result.Errors
	for _, m := range result.Warnings {
		if m.ID == "import-is-undefined" && strings.HasPrefix(m.Location.File, engine.ScriptSpace+":") && !strings.Contains(m.Location.File, "node_modules/") {
			messages = append(messages, m)
		}
	}
	var findings []finding.Finding
	for _, m := range messages {
		f := finding.New(finding.Error, finding.Script, "%s", r.plain(m.Text)).WithFix("correct the script here or just before")
		if cause, ok := m.Detail.(error); ok && finding.From(cause) != nil {
			f = finding.From(cause)[0]
		}
		f.Position.File = r.label(r.main)
		if at := m.Location; at != nil {
			space, name, _ := strings.Cut(at.File, ":")
			if space = cmp.Or(at.Namespace, space); space != engine.BuiltinSpace {
				f.Position = finding.Position{File: r.label(module{space, name}), Line: at.Line, Column: at.Column + 1}
				if len(at.LineText) < 200 {
					f.Evidence = strings.TrimSpace(at.LineText)
				}
			} else if strings.Contains(m.Text, `"default"`) {
				f.Message, f.Fix = "the script has no default export", fmt.Sprintf("add `export default`, with what %s is to use, or use `jk run`", r.Command.Name)
			}
		}
		findings = append(findings, f)
	}
	return finding.Errors(findings)
}

// plain takes the resolver's prefixes out of a message.
func (r *resolver) plain(message string) string {
	return strings.NewReplacer(`"`+engine.ScriptSpace+":", `"`, `"`+engine.BuiltinSpace+":", `"@jkcfg/`).Replace(message)
}
