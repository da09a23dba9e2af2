package recipe

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/makefile"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
)

// placement says that a path of a build stage holds a file or directory of the project, or a Go program.
type placement struct {
	path   string
	source string
	binary *Binary
}

// stage is what a Dockerfile's stage holds, as far as plain instructions tell.
type stage struct {
	base            string
	workDir         string
	variables       map[string]string // ARG and ENV
	env             []string
	placements      []placement
	entrypoint, cmd []string
	// skipped are the instructions that add something which slipway cannot.
	skipped []instruction
}

// fromDockerfile follows the Dockerfile's last stage. Without a Dockerfile the recipe is empty.
func (in *inference) fromDockerfile() (*Recipe, error) {
	r := &Recipe{Dir: in.project.Dir}
	file, args := in.dockerBuild()
	text, err := manifest.ReadText(file)
	if manifest.IsMissing(err) {
		return r, nil
	}
	if err != nil {
		return nil, err
	}
	last := in.runStages(parseDockerfile(string(text)), args)
	r.Entrypoint, r.Cmd, r.WorkDir, r.Env = last.entrypoint, last.cmd, last.workDir, last.env
	for _, p := range last.placements {
		if p.binary == nil {
			r.Files = append(r.Files, project.File{From: p.source, To: p.path})
			continue
		}
		b := *p.binary
		b.Path = p.path
		if start := slices.Concat(r.Entrypoint, r.Cmd); len(start) > 0 && path.Base(start[0]) == path.Base(b.Path) {
			r.Binaries = slices.Insert(r.Binaries, 0, b)
		} else {
			r.Binaries = append(r.Binaries, b)
		}
	}
	if last.base != "scratch" && !strings.Contains(last.base, "/static") {
		r.From = strings.ReplaceAll(last.base, makefile.Unknown, "…")
	}
	r.Partial = len(last.skipped) > 0 || r.From != ""
	for _, skipped := range last.skipped {
		in.notes = append(in.notes, finding.New(finding.Info, finding.Build, "the image lacks what this %s adds", skipped.verb).
			At(finding.Position{File: file, Line: skipped.line}).WithFix("if the operator needs it, list the files under build.files in slipway.yaml"))
	}
	return r, nil
}

// dockerBuild returns the Dockerfile and the build arguments that the Makefile uses.
func (in *inference) dockerBuild() (file string, args map[string]string) {
	file, args = "Dockerfile", map[string]string{"TARGETOS": "linux", "TARGETARCH": "arch", "VERSION": in.release.Version}
	if !in.project.Has(file) {
		file = "Containerfile"
	}
	for _, target := range []string{"docker-build", "container", "image-build", "oci-build"} {
		for _, command := range in.make.Commands(target) {
			for _, words := range in.release.calls(command, nil) {
				if !slices.Contains(words, "build") {
					continue
				}
				for _, arg := range flagValues(words, "--build-arg") {
					if name, value, ok := strings.Cut(arg, "="); ok {
						args[name] = value
					}
				}
				for _, name := range flagValues(words, "-f", "--file") {
					if info, err := os.Stat(in.project.Path(name)); err == nil && !info.IsDir() {
						file = name
					}
				}
			}
		}
	}
	return in.project.Path(file), args
}

// flagValues returns what a command gives for a flag, as "flag value" or "flag=value".
func flagValues(words []string, names ...string) (values []string) {
	for i, word := range words {
		switch name, value, inline := strings.Cut(word, "="); {
		case !slices.Contains(names, name):
		case inline:
			values = append(values, value)
		case i+1 < len(words):
			values = append(values, words[i+1])
		}
	}
	return values
}

func (in *inference) runStages(instructions []instruction, args map[string]string) *stage {
	stages, count := map[string]*stage{}, 0
	global := &stage{workDir: "/", variables: map[string]string{}}
	s := global
	for _, i := range instructions {
		switch words := in.words(i, s); i.verb {
		case "FROM":
			words = append(in.words(i, global), "")
			s = &stage{base: words[0], workDir: "/", variables: map[string]string{}}
			if parent := stages[strings.ToLower(words[0])]; parent != nil {
				*s = *parent
				s.variables, s.env = maps.Clone(s.variables), slices.Clone(s.env)
				s.placements, s.skipped = slices.Clone(s.placements), slices.Clone(s.skipped)
			}
			stages[strconv.Itoa(count)] = s
			if count++; len(words) > 3 {
				stages[strings.ToLower(words[2])] = s
			}
		case "ARG":
			for _, word := range words {
				name, value, _ := strings.Cut(word, "=")
				s.variables[name] = cmp.Or(args[name], value, global.variables[name])
			}
		case "ENV":
			s.setEnv(words)
		case "WORKDIR":
			s.workDir = join(s.workDir, strings.Join(words, " "))
		case "COPY", "ADD":
			if !in.copy(s, stages[strings.ToLower(i.flags["from"])], i, words) {
				s.skipped = append(s.skipped, i)
			}
		case "RUN":
			if !in.compile(s, i) {
				s.skipped = append(s.skipped, i)
			}
		case "ENTRYPOINT":
			s.entrypoint = withoutExec(words)
		case "CMD":
			s.cmd = withoutExec(words)
		}
	}
	return s
}

func withoutExec(words []string) []string {
	if len(words) > 0 && words[0] == "exec" {
		return words[1:]
	}
	return words
}

// words splits and expands an instruction's arguments.
func (in *inference) words(i instruction, s *stage) []string {
	if list, ok := i.list(); ok {
		return list
	}
	variables := s.variables
	if i.verb == "ENV" || i.verb == "ARG" { // unlike a shell, these do not split a value at its spaces
		variables = maps.Clone(variables)
		variables["IFS"] = "\x1f"
	}
	if calls := in.release.calls(": "+i.rest, variables); len(calls) > 0 {
		return calls[0][1:]
	}
	return nil
}

func (s *stage) setEnv(words []string) {
	if len(words) > 1 && !strings.Contains(words[0], "=") { // the older form, ENV NAME value
		words = []string{words[0] + "=" + strings.Join(words[1:], " ")}
	}
	for _, word := range words {
		if name, value, ok := strings.Cut(word, "="); ok {
			s.variables[name] = value
			s.env = slices.DeleteFunc(s.env, func(e string) bool { return strings.HasPrefix(e, name+"=") })
			// PATH is mostly extended from a base image's, which is not known.
			if name != "PATH" && !strings.Contains(value, makefile.Unknown) {
				s.env = append(s.env, word)
			}
		}
	}
}

// compile places the programs that a RUN builds, and reports whether there were any.
func (in *inference) compile(s *stage, i instruction) (found bool) {
	script := i.rest
	if list, ok := i.list(); ok {
		script = scriptOf(list)
	}
	for _, b := range in.builds(script, s.workDir, s.variables, true) {
		// Sources are copied to the working directory under their own names.
		dir, err := filepath.Rel(s.workDir, b.Dir)
		if in.project.Has(path.Join(path.Base(s.workDir), "go.mod")) && !in.project.Has(path.Join(dir, b.Main[0])) {
			dir = path.Join(path.Base(s.workDir), dir) // a module within the project
		}
		if b.Dir = dir; err == nil && in.locate(&b.Binary) {
			s.placements, found = append(s.placements, placement{path: b.output, binary: &b.Binary}), true
		}
	}
	return found
}

// scriptOf returns the shell script that does what a command in JSON form does.
func scriptOf(command []string) string {
	if len(command) == 3 && onlyShell.MatchString(command[0]) && command[1] == "-c" {
		return command[2]
	}
	quoted := make([]string, len(command))
	for i, word := range command {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
