// Package dockerfile reads Dockerfiles and .dockerignore files with Docker's own parsers.
package dockerfile

import (
	"bytes"
	"errors"
	"path"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// Instruction is one logical line of a Dockerfile.
type Instruction struct {
	Line int
	// Verb is in upper case.
	Verb  string
	Flags map[string]string
	// Args are as written, with their quotes and variables. The shell form of a command is one argument.
	Args []string
	// IsJSON is set for the form ["a", "b"], which no shell reads.
	IsJSON bool

	heredocs []parser.Heredoc
	escape   rune
}

// Read returns the instructions of a file. One that Docker would refuse is a finding.Invalid.
func Read(file string) ([]Instruction, error) {
	text, err := manifest.ReadText(file)
	if err != nil {
		return nil, err
	}
	return Parse(file, text)
}

// Parse is Read for a text that is at hand.
func Parse(file string, text []byte) ([]Instruction, error) {
	parsed, err := parser.Parse(bytes.NewReader(text))
	if err != nil {
		at := finding.Position{File: file}
		if located, ok := errors.AsType[*parser.LocationError](err); ok && len(located.Locations) > 0 && len(located.Locations[0]) > 0 {
			at.Line = located.Locations[0][0].Start.Line
		}
		return nil, finding.Reject(finding.Build, at, "this is not a valid Dockerfile: "+err.Error(), "correct it until `docker build` takes it")
	}
	var instructions []Instruction
	for _, node := range parsed.AST.Children {
		in := Instruction{
			Line:     node.StartLine,
			Verb:     strings.ToUpper(node.Value),
			Flags:    map[string]string{},
			IsJSON:   node.Attributes["json"],
			heredocs: node.Heredocs,
			escape:   parsed.EscapeToken,
		}
		for _, flag := range node.Flags {
			name, value, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
			in.Flags[name] = value
		}
		for arg := node.Next; arg != nil; arg = arg.Next {
			in.Args = append(in.Args, arg.Value)
		}
		instructions = append(instructions, in)
	}
	return instructions, nil
}

// Script returns the shell script that does what a RUN, CMD or ENTRYPOINT does.
func (in Instruction) Script() string {
	if in.IsJSON {
		if len(in.Args) == 3 && IsShell(in.Args[0]) && in.Args[1] == "-c" {
			return in.Args[2]
		}
		quoted := make([]string, len(in.Args))
		for i, word := range in.Args {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		return strings.Join(quoted, " ")
	}
	script := strings.Join(in.Args, " ")
	// A here-document is the script itself if it stands alone, or is fed to a shell.
	if len(in.heredocs) == 1 && (strings.HasPrefix(script, "<<") || IsShell(strings.Fields(script)[0])) {
		return in.heredocs[0].Content
	}
	for _, heredoc := range in.heredocs {
		script += "\n" + heredoc.Content + heredoc.Name
	}
	return script
}

// IsShell reports whether a program is a Bourne shell.
func IsShell(program string) bool {
	switch path.Base(program) {
	case "sh", "bash", "ash", "dash":
		return true
	}
	return false
}

// Pair is a name and its value, as written.
type Pair struct{ Name, Value string }

// Pairs returns what an ENV or a LABEL sets.
func (in Instruction) Pairs() (pairs []Pair) {
	// The parser gives each as a name, a value and the sign between them.
	for i := 0; i+2 < len(in.Args); i += 3 {
		pairs = append(pairs, Pair{in.Args[i], in.Args[i+1]})
	}
	return pairs
}
