package recipe

import (
	"cmp"
	"fmt"
	"io/fs"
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
	r.Partial = len(last.skipped) > 0 || last.base != "scratch" && !strings.Contains(last.base, "/static")
	for _, skipped := range last.skipped {
		in.notes = append(in.notes, finding.New(finding.Info, finding.Build, "the rehearsed image lacks what this %s adds", skipped.verb).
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
		for _, words := range in.calls(strings.Join(in.make.Commands(target), "\n"), nil) {
			for i := 1; i+1 < len(words) && slices.Contains(words, "build"); i++ {
				if name, value, ok := strings.Cut(words[i+1], "="); ok && words[i] == "--build-arg" {
					args[name] = value
				} else if (words[i] == "-f" || words[i] == "--file") && in.project.Has(words[i+1]) {
					file = words[i+1]
				}
			}
		}
	}
	return in.project.Path(file), args
}

func (in *inference) runStages(instructions []instruction, args map[string]string) *stage {
	stages, count := map[string]*stage{}, 0
	global := &stage{variables: map[string]string{}}
	s := global
	for _, i := range instructions {
		switch words := in.words(i, s); i.verb {
		case "FROM":
			words = append(in.words(i, global), "")
			s = &stage{base: words[0], workDir: "/", variables: map[string]string{}}
			if parent := stages[words[0]]; parent != nil {
				*s = *parent
				s.variables, s.env = maps.Clone(s.variables), slices.Clone(s.env)
				s.placements, s.skipped = slices.Clone(s.placements), slices.Clone(s.skipped)
			}
			stages[strconv.Itoa(count)] = s
			if count++; len(words) > 3 {
				stages[words[2]] = s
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
			if !in.copy(s, stages[i.flags["from"]], i, words) {
				s.skipped = append(s.skipped, i)
			}
		case "RUN":
			if !in.compile(s, i) {
				s.skipped = append(s.skipped, i)
			}
		case "ENTRYPOINT":
			s.entrypoint = slices.DeleteFunc(words, func(word string) bool { return word == "exec" })
		case "CMD":
			s.cmd = words
		}
	}
	return s
}

// words splits and expands an instruction's arguments.
func (in *inference) words(i instruction, s *stage) []string {
	if list, ok := i.list(); ok {
		return list
	}
	if calls := in.calls(": "+i.rest, s.variables); len(calls) > 0 {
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
		script = fmt.Sprintf("'%s'", strings.Join(list, "' '"))
	}
	for _, b := range in.builds(script, s.workDir, s.variables, true) {
		// Sources are copied to the working directory under their own names.
		dir, err := filepath.Rel(s.workDir, b.Dir)
		if in.project.Has(path.Join(path.Base(s.workDir), "go.mod")) && !in.project.Has(path.Join(dir, b.Main[0])) {
			dir = path.Join(path.Base(s.workDir), dir) // a module within the project
		}
		if b.Dir = dir; err == nil && in.exists(b.Binary) {
			s.placements, found = append(s.placements, placement{path: b.output, binary: &b.Binary}), true
		}
	}
	return found
}

// copy places what a COPY names, and reports whether all of it was found.
func (in *inference) copy(s, from *stage, i instruction, words []string) bool {
	if len(words) < 2 || i.flags["from"] != "" && from == nil {
		return false
	}
	target := words[len(words)-1]
	intoDir := strings.HasSuffix(target, "/") || target == "." || len(words) > 2
	complete := true
	for _, source := range words[:len(words)-1] {
		held := []placement{{path: "/", source: "."}}
		if from != nil {
			held = from.placements
		}
		found := in.under(held, join("/", source))
		// A program that is built before the image is: the copy on disk, if any, may be stale.
		if name := path.Base(source); from == nil && !strings.Contains(name, ".") && (len(found) == 0 || isExecutable(in.project.Path(source))) &&
			(strings.Contains(name, "manager") || strings.Contains(name, "operator")) {
			b := in.fallbackBinary()
			found = []placement{{path: "/" + name, binary: &b}}
		}
		complete = complete && len(found) > 0
		for _, p := range found {
			to := join(s.workDir, target)
			inner, nested := strings.CutPrefix(p.path, strings.TrimSuffix(join("/", source), "/")+"/")
			if nested && inner != "" && !strings.ContainsAny(source, "*?[") && (from != nil || p.binary == nil) {
				to = path.Join(to, inner)
			} else if info, err := os.Stat(in.project.Path(p.source)); intoDir && (p.binary != nil || err != nil || !info.IsDir()) {
				to = path.Join(to, path.Base(p.path))
			}
			p.path = to
			s.placements = append(slices.DeleteFunc(s.placements, func(q placement) bool { return q.path == to && p.binary != nil }), p)
		}
	}
	return complete
}

// under returns what the placements hold at or below a path, which may be a pattern.
func (in *inference) under(placements []placement, pattern string) (found []placement) {
	for _, p := range placements {
		matches, _ := path.Match(pattern, p.path)
		rest, inside := strings.CutPrefix(pattern, strings.TrimSuffix(p.path, "/")+"/")
		switch {
		case matches || strings.HasPrefix(p.path, strings.TrimSuffix(pattern, "/")+"/"):
			// A program replaces whatever was copied to its path before.
			found = append(slices.DeleteFunc(found, func(q placement) bool { return q.path == p.path && p.binary != nil }), p)
		case inside && p.binary == nil:
			dir := os.DirFS(in.project.Path(p.source))
			for _, name := range glob(dir, rest) {
				found = append(found, placement{path: path.Join(p.path, name), source: path.Join(p.source, name)})
			}
		}
	}
	return found
}

func glob(dir fs.FS, pattern string) []string {
	names, _ := fs.Glob(dir, pattern) // a bad pattern matches nothing
	return names
}

func isExecutable(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
