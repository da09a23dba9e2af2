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
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project/dockerfile"
	"github.com/slipway-dev/slipway/internal/project/makefile"
)

// placement says that a path of a build stage holds a file or directory of the project, or a Go program.
type placement struct {
	path   string
	source string
	binary *Binary
	owner  User
}

// stage is what a Dockerfile's stage holds, as far as plain instructions tell.
type stage struct {
	base            string
	workDir         string
	variables       map[string]string // ARG and ENV
	env             []string
	placements      []placement
	entrypoint, cmd []string
	accounts
	// dirs are the directories that a RUN or a WORKDIR makes, or gives to another owner.
	dirs []Dir
	// skipped are the instructions that add something which slipway cannot.
	skipped []dockerfile.Instruction
	// tidied is set once the stage has brought go.mod up to date by itself.
	tidied bool
	// prepared is the line of the first instruction that may make source for the compiler, and that slipway does not run.
	prepared int
}

func newStage(base string) *stage {
	return &stage{base: base, workDir: "/", variables: map[string]string{}, accounts: accountsOf(base)}
}

// child returns a stage that starts where this one ends.
func (s *stage) child() *stage {
	next := *s
	next.variables = maps.Clone(s.variables)
	next.ids = maps.Clone(s.ids)
	next.env = slices.Clone(s.env)
	next.placements = slices.Clone(s.placements)
	next.dirs = slices.Clone(s.dirs)
	next.skipped = slices.Clone(s.skipped)
	return &next
}

// fromDockerfile follows the stage that the project's build ends with. Without a Dockerfile the recipe is empty.
func (in *inference) fromDockerfile() (*Recipe, error) {
	r := &Recipe{Dir: in.project.Dir, User: NonRoot}
	build := in.dockerBuild()
	instructions, err := dockerfile.Read(build.file)
	if manifest.IsMissing(err) {
		return r, nil
	}
	if err != nil {
		return nil, err
	}
	in.dockerfile = build.file
	in.ignore, err = dockerfile.ReadIgnore(build.file, in.project.Dir)
	if err != nil {
		return nil, err
	}

	last := in.runStages(instructions, build)
	r.Dockerfile, r.Ignore = build.file, in.ignore
	r.Entrypoint, r.Cmd = last.entrypoint, last.cmd
	r.WorkDir, r.Env, r.User, r.Dirs = last.workDir, last.env, last.user, last.dirs
	for _, p := range last.placements {
		if p.binary == nil {
			r.Files = append(r.Files, File{From: p.source, To: p.path, Owner: p.owner, Copied: true})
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
		in.notes.Skipped = append(in.notes.Skipped, finding.New(finding.Info, finding.Build, "the image lacks what this %s adds", skipped.Verb).
			At(finding.Position{File: build.file, Line: skipped.Line}).WithFix("if the operator needs it, list the files under build.files in slipway.yaml"))
	}
	return r, nil
}

// containerBuild is how the Makefile calls docker build.
type containerBuild struct {
	file string
	args map[string]string
	// target is the stage to end with; empty for the last.
	target string
}

func (in *inference) dockerBuild() containerBuild {
	build := containerBuild{file: "Dockerfile", args: map[string]string{"TARGETOS": "linux", "TARGETARCH": "arch", "VERSION": in.release.Version}}
	if !in.project.Has(build.file) {
		build.file = "Containerfile"
	}
	calls := in.buildCalls()
	// A Makefile may also build other images, such as one for debugging. The manager's is that of the usual file.
	if i := slices.IndexFunc(calls, func(words []string) bool { return tagsImageOf(words, build.file) }); i >= 0 && in.project.Has(build.file) {
		calls = calls[i : i+1]
	}
	for _, words := range calls {
		in.readBuildFlags(&build, words)
	}
	build.file = in.project.Path(build.file)
	return build
}

// buildCalls returns the words of each command that builds something for the Makefile's image.
func (in *inference) buildCalls() (calls [][]string) {
	for _, target := range []string{"docker-build", "container", "image-build", "oci-build"} {
		for _, command := range in.make.Commands(target) {
			for _, call := range in.release.calls(command, nil, nil) {
				if slices.Contains(call.words, "build") {
					calls = append(calls, call.words)
				}
			}
		}
	}
	return calls
}

// tagsImageOf reports whether a command builds and tags an image from the file that docker reads by default.
func tagsImageOf(words []string, usualFile string) bool {
	isOther := func(name string) bool { return path.Clean(name) != usualFile }
	return len(flagValues(words, "-t", "--tag")) > 0 && !slices.ContainsFunc(flagValues(words, "-f", "--file"), isOther)
}

func (in *inference) readBuildFlags(build *containerBuild, words []string) {
	for _, arg := range flagValues(words, "--build-arg") {
		if name, value, ok := strings.Cut(arg, "="); ok {
			build.args[name] = value
		}
	}
	for _, name := range flagValues(words, "-f", "--file") {
		if info, err := os.Stat(in.project.Path(name)); err == nil && !info.IsDir() {
			build.file = name
		}
	}
	for _, name := range flagValues(words, "--target") {
		build.target = name
	}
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

func (in *inference) runStages(instructions []dockerfile.Instruction, build containerBuild) *stage {
	stages, count := map[string]*stage{}, 0
	global := newStage("")
	s := global
	for _, i := range instructions {
		switch i.Verb {
		case "FROM":
			words := append(global.words(i), "")
			s = newStage(words[0])
			if parent := stages[strings.ToLower(words[0])]; parent != nil {
				s = parent.child()
			}
			stages[strconv.Itoa(count)] = s
			count++
			if len(words) > 3 {
				stages[strings.ToLower(words[2])] = s
			}
		case "ARG":
			for _, word := range s.words(i) {
				name, value, _ := strings.Cut(word, "=")
				s.variables[name] = cmp.Or(build.args[name], value, global.variables[name])
			}
		case "ENV":
			s.setEnv(i)
		case "WORKDIR":
			s.workDir = join(s.workDir, strings.Join(s.words(i), " "))
			s.makeDir(s.workDir)
		case "USER":
			s.user = s.lookup(strings.Join(s.words(i), ""))
		case "COPY", "ADD":
			if !in.copy(s, stages[strings.ToLower(i.Flags["from"])], i) {
				s.skipped = append(s.skipped, i)
				if i.Flags["from"] != "" {
					s.prepared = cmp.Or(s.prepared, i.Line)
				}
			}
		case "RUN":
			in.run(s, i)
		case "ENTRYPOINT":
			s.entrypoint = in.command(s, i)
		case "CMD":
			s.cmd = in.command(s, i)
		}
	}
	return cmp.Or(stages[strings.ToLower(build.target)], s)
}

// command returns what an ENTRYPOINT or a CMD starts. A shell form that is one plain command needs no shell.
func (in *inference) command(s *stage, i dockerfile.Instruction) []string {
	if i.IsJSON {
		return i.Args
	}
	if calls := in.release.calls(i.Script(), s.variables, nil); len(calls) == 1 {
		return withoutExec(calls[0].words)
	}
	return []string{"/bin/sh", "-c", i.Script()}
}

func withoutExec(words []string) []string {
	if len(words) > 0 && words[0] == "exec" {
		return words[1:]
	}
	return words
}

// words expands an instruction's arguments.
func (s *stage) words(i dockerfile.Instruction) (words []string) {
	for _, arg := range i.Args {
		words = append(words, s.expand(i, arg))
	}
	return words
}

func (s *stage) expand(i dockerfile.Instruction, word string) string {
	if value, ok := i.Expand(word, s.variables); ok {
		return value
	}
	return makefile.Unknown
}

func (s *stage) setEnv(i dockerfile.Instruction) {
	// Each value is expanded with the variables as they were before the instruction.
	pairs := i.Pairs()
	for n, pair := range pairs {
		pairs[n] = dockerfile.Pair{Name: s.expand(i, pair.Name), Value: s.expand(i, pair.Value)}
	}
	for _, pair := range pairs {
		s.variables[pair.Name] = pair.Value
		s.env = slices.DeleteFunc(s.env, func(e string) bool { return strings.HasPrefix(e, pair.Name+"=") })
		// PATH is mostly extended from a base image's, which is not known.
		if pair.Name != "PATH" && !strings.Contains(pair.Value, makefile.Unknown) {
			s.env = append(s.env, pair.Name+"="+pair.Value)
		}
	}
}

// run follows what it can of a RUN: the programs that it builds, and the accounts and directories that it makes.
func (in *inference) run(s *stage, i dockerfile.Instruction) {
	followed := true
	for _, call := range in.release.calls(i.Script(), s.variables, nil) {
		followed = s.administer(call.words) && followed
		in.copyWithin(s, call.words)
		s.tidied = s.tidied || isTidy(call.words)
		if mayGenerate(call.words) {
			s.prepared = cmp.Or(s.prepared, i.Line)
		}
	}
	if !in.compile(s, i) && !followed {
		s.skipped = append(s.skipped, i)
	}
}

// compile places the programs that a RUN builds, and reports whether there were any.
func (in *inference) compile(s *stage, i dockerfile.Instruction) (found bool) {
	for _, b := range in.builds(i.Script(), s.workDir, s.variables, true) {
		b.Tidy = b.Tidy || s.tidied
		if s.prepared > 0 && b.Unfollowed.Step == "" {
			b.Unfollowed = Unfollowed{Step: "runs a step before the compiler", At: finding.Position{File: in.dockerfile, Line: s.prepared}}
		}
		if !b.trimsPaths {
			b.CompiledIn = b.Dir
		}
		b.InContainer = true
		// Sources are copied to the working directory under their own names.
		dir, err := filepath.Rel(s.workDir, b.Dir)
		if in.project.Has(path.Join(path.Base(s.workDir), "go.mod")) && !in.project.Has(path.Join(dir, b.Main[0])) {
			dir = path.Join(path.Base(s.workDir), dir) // a module within the project
		}
		b.Dir = dir
		if err == nil && in.locate(&b.Binary) {
			s.placements = append(s.placements, placement{path: b.output, binary: &b.Binary})
			found = true
		}
	}
	return found
}
