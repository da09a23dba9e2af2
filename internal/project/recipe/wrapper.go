package recipe

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/project/dockerfile"
	"github.com/slipway-dev/slipway/internal/project/makefile"
)

// maxWrappers is how many scripts may start each other before the program.
const maxWrappers = 4

// Unwrapped is a program of the image, as a wrapper around it would have started it.
type Unwrapped struct {
	Command []string
	// Env holds what the wrapper exports.
	Env map[string]string
	// Lossy is set when the wrapper does more than that, which the program may depend on.
	Lossy bool
}

// Runs reports whether a command starts one of the programs that are compiled for the image.
func (r *Recipe) Runs(command []string) bool {
	return len(command) > 0 && slices.ContainsFunc(r.Binaries, func(b Binary) bool { return r.names(command[0], b.Path) })
}

// names reports whether a command's first word stands for a path of the image.
func (r *Recipe) names(program, file string) bool {
	if !strings.Contains(program, "/") {
		return path.Base(file) == program
	}
	return programPath(program, r.WorkDir) == file
}

// Unwrap reads a command that starts a shell script or an init process, for which slipway's base has no
// programs. It returns the compiled program that the wrapper ends in. env is the container's.
func (r *Recipe) Unwrap(command []string, env map[string]string) (Unwrapped, bool) {
	variables := map[string]string{}
	for _, variable := range r.Env {
		name, value, _ := strings.Cut(variable, "=")
		variables[name] = value
	}
	maps.Copy(variables, env)
	return r.unwrap(command, variables, maxWrappers)
}

func (r *Recipe) unwrap(command []string, variables map[string]string, depth int) (Unwrapped, bool) {
	command = withoutInit(withoutExec(command))
	if r.Runs(command) {
		known := slices.DeleteFunc(slices.Clone(command), func(word string) bool { return strings.Contains(word, makefile.Unknown) })
		return Unwrapped{Command: known, Env: map[string]string{}, Lossy: len(known) < len(command)}, true
	}
	script, parameters, isScript := r.script(command)
	if !isScript || depth == 0 {
		return Unwrapped{}, false
	}
	calls := Release{}.calls(script, variables, parameters)
	for i, call := range slices.Backward(calls) {
		inner := maps.Clone(variables)
		maps.Copy(inner, call.exported)
		found, ok := r.unwrap(call.words, inner, depth-1)
		if !ok {
			continue
		}
		for name, value := range call.exported {
			if _, set := found.Env[name]; set || name == "PATH" {
				continue
			}
			if strings.Contains(value, makefile.Unknown) {
				found.Lossy = true
			} else {
				found.Env[name] = value
			}
		}
		found.Lossy = found.Lossy || slices.ContainsFunc(calls[:i], hasEffect)
		return found, true
	}
	return Unwrapped{}, false
}

func hasEffect(c call) bool {
	// An exec before the one that was chosen is in another branch.
	return !slices.Contains([]string{"exec", "set", "echo", "printf", "[", "test", "true", ":", "trap", "umask", "exit"}, c.words[0])
}

// withoutInit drops a program that only passes signals on to the rest of the command.
func withoutInit(command []string) []string {
	if len(command) == 0 || !slices.Contains([]string{"tini", "tini-static", "dumb-init", "catatonit"}, path.Base(command[0])) {
		return command
	}
	command = command[1:]
	for len(command) > 0 && strings.HasPrefix(command[0], "-") {
		command = command[1:]
	}
	return command
}

// script returns the shell script that a command runs, and that script's parameters.
func (r *Recipe) script(command []string) (text string, parameters []string, ok bool) {
	if len(command) > 0 && dockerfile.IsShell(command[0]) {
		inline := false
		command = command[1:]
		for len(command) > 0 && strings.HasPrefix(command[0], "-") {
			inline = inline || !strings.HasPrefix(command[0], "--") && strings.Contains(command[0], "c")
			command = command[1:]
		}
		if inline && len(command) > 0 {
			return command[0], command[min(2, len(command)):], true // the word after the script is $0
		}
	}
	if len(command) == 0 {
		return "", nil, false
	}
	file := r.sourceOf(command[0])
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxScript {
		return "", nil, false
	}
	data, err := os.ReadFile(file)
	return string(data), command[1:], err == nil
}

// sourceOf returns the project's file that a program of the image is copied from, or "".
func (r *Recipe) sourceOf(program string) string {
	for _, f := range slices.Backward(r.Files) {
		if r.names(program, f.To) {
			return filepath.Join(r.Dir, f.From)
		}
		for _, place := range []string{programPath(program, r.WorkDir), join(r.WorkDir, program)} {
			rest, below := strings.CutPrefix(place, strings.TrimSuffix(f.To, "/")+"/")
			if _, err := os.Stat(filepath.Join(r.Dir, f.From, rest)); below && err == nil {
				return filepath.Join(r.Dir, f.From, rest)
			}
		}
	}
	return ""
}
