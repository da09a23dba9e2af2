// Package recipe works out how a project's image is built, from the plain parts of its
// Dockerfile, Makefile and .ko.yaml, and from slipway.yaml. It runs none of them.
package recipe

import (
	"cmp"
	"fmt"
	"go/build"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/dockerfile"
	"github.com/slipway-dev/slipway/internal/project/makefile"
)

// Recipe is everything that goes into one image.
type Recipe struct {
	// Dir is the project's directory, to which source paths are relative.
	Dir string
	// Binaries has the entry point's first.
	Binaries        []Binary
	Files           []File
	Dirs            []Dir
	User            User
	Entrypoint, Cmd []string
	WorkDir         string
	Env             []string
	// Base is the image to build on; empty for slipway's own.
	Base string
	// From is the Dockerfile's base, where that holds more than slipway's own does.
	From string
	// Partial is set when the project's real image holds more than this recipe gives.
	Partial bool
	// Dockerfile is the one that was followed, if any, and Ignore what its build never sees.
	Dockerfile string
	Ignore     *dockerfile.Ignore `json:"-"`
}

// OnHost returns the recipe for compiling a program that runs beside its source, in no image.
func (r *Recipe) OnHost() *Recipe { return &Recipe{Dir: r.Dir} }

// File is a file or directory of the project, and its path in the image.
type File struct {
	From, To string
	Owner    User
	// Copied is set when the Dockerfile names it, and not slipway.yaml.
	Copied bool
}

// Unfollowed is a part of the project's own build that slipway leaves out, and that the compiler may depend on.
type Unfollowed struct {
	// Step says what that build does, as a predicate. It is empty if nothing is left out.
	Step string
	At   finding.Position
}

// Binary is one Go program in an image.
type Binary struct {
	// Path is its place in the image.
	Path string
	// Dir is where go build runs, and Main what it is given.
	Dir  string
	Main []string
	Tags []string
	// Stamps are the arguments of the linker's -X, as NAME=VALUE.
	Stamps []string
	// Cover builds it to count the statements of its module that run.
	Cover bool
	// InContainer is set when the Dockerfile compiles it, and so from no file that .dockerignore names.
	InContainer bool
	// CompiledIn is where Dir is in that build, if the program has its source's paths from there.
	CompiledIn string
	// Tidy is set when that build brings go.mod up to date first.
	Tidy       bool
	Unfollowed Unfollowed
}

// Release is what a build may stamp into a binary.
type Release struct{ Version, Commit string }

// shell answers the commands by which builds ask which release they are.
func (r Release) shell(command string) string {
	switch command = strings.TrimSpace(command); {
	case strings.HasPrefix(command, "git rev-parse") && strings.Contains(command, "HEAD") && !strings.Contains(command, "abbrev-ref") && r.Commit != "":
		return r.Commit
	case strings.HasPrefix(command, "git describe") && strings.Contains(command, "sed"):
		return r.Version
	case strings.HasPrefix(command, "git describe"):
		return "v" + r.Version
	}
	return makefile.Unknown
}

// Notes say what of the project's own build a recipe does not follow.
type Notes struct {
	// Skipped are the Dockerfile's instructions whose results the image lacks.
	Skipped []finding.Finding
	// Unstamped are the values that the program is not stamped with.
	Unstamped []finding.Finding
}

// All returns the notes of every kind.
func (n Notes) All() []finding.Finding { return slices.Concat(n.Skipped, n.Unstamped) }

// Manager returns the recipe of the project's own image, with notes on what it could not follow.
// command is what the manifests run, if they say.
func Manager(p *project.Project, release Release, command []string) (*Recipe, Notes, error) {
	in := &inference{project: p, release: release, make: makefile.Load(p.Dir, map[string]string{"VERSION": release.Version}, release.shell)}
	r, err := in.fromDockerfile()
	if err != nil {
		return nil, Notes{}, err
	}
	if len(r.Binaries) == 0 {
		b := in.fallbackBinary()
		b.Path = "/manager"
		if len(command) == 0 {
			command = slices.Concat(r.Entrypoint, r.Cmd)
		}
		if _, _, wrapped := r.script(command); len(command) > 0 && !wrapped {
			b.Path = command[0]
		}
		b.Path = programPath(b.Path, r.WorkDir)
		r.Binaries = []Binary{b}
	}
	if err := r.override(p, p.Config.Build, release, "build"); err != nil {
		return nil, Notes{}, err
	}
	if len(r.Binaries[0].Main) == 0 {
		return nil, Notes{}, finding.Reject(finding.Build, finding.Position{File: p.Dir},
			"found no main package for the manager: the Dockerfile and Makefile name none, and there is none in cmd/ or at the root",
			"set build.main in slipway.yaml")
	}
	for i := range r.Binaries {
		r.Binaries[i].Stamps = in.knownStamps(r.Binaries[i].Stamps)
	}
	return r, in.notes, nil
}

// Extra returns the recipe of entry i of the images in slipway.yaml.
func Extra(p *project.Project, release Release, i int) (*Recipe, error) {
	image := p.Config.Images[i]
	program := strings.TrimSuffix(path.Base(strings.TrimSuffix(image.Main, "/main.go")), ".go")
	if program == "." || program == "/" {
		program = "app"
	}
	r := &Recipe{Dir: p.Dir, User: NonRoot, Binaries: []Binary{{Path: "/" + program}}}
	return r, r.override(p, image, release, "images", fmt.Sprint(i))
}

func programPath(program, workDir string) string {
	if !strings.Contains(program, "/") {
		return "/usr/local/bin/" + program
	}
	return join(cmp.Or(workDir, "/"), program)
}

func (r *Recipe) override(p *project.Project, b project.Build, release Release, at ...string) error {
	reject := func(key, message, fix string) error {
		return finding.Reject(finding.Config, p.Config.Source.At(append(at, key)...), message, fix)
	}
	main := &r.Binaries[0]
	if b.Main != "" {
		if !p.Has(b.Main) {
			return reject("main", fmt.Sprintf("the main package %s does not exist", b.Main), "name a directory or Go file, relative to the project")
		}
		main.Dir, main.Main = "", []string{localPath(b.Main)}
		main.InContainer = false // the Dockerfile may never have seen this package
		if p.Has(path.Join(b.Main, "go.mod")) {
			main.Dir, main.Main = b.Main, []string{"."}
		}
	}
	if b.LDFlags != "" {
		main.Stamps = stamps(strings.NewReplacer("{version}", release.Version, "{commit}", release.Commit, "\u00a0", " ").Replace(b.LDFlags))
	}
	if b.Tags != nil {
		main.Tags = b.Tags
	}
	r.WorkDir, r.Base = cmp.Or(b.WorkDir, r.WorkDir), b.Base
	if len(b.Entrypoint) > 0 {
		r.Entrypoint, r.Cmd = b.Entrypoint, nil
		if program := programPath(b.Entrypoint[0], r.WorkDir); !slices.ContainsFunc(r.Binaries, func(b Binary) bool { return b.Path == program }) {
			main.Path = program
		}
	}
	if len(r.Entrypoint) == 0 && len(r.Cmd) == 0 {
		r.Entrypoint = []string{main.Path}
	}
	for _, f := range b.Files {
		info, err := os.Stat(p.Path(f.From))
		if err != nil {
			return reject("files", fmt.Sprintf("the file %s does not exist", f.From), "name a file or directory, relative to the project")
		}
		if strings.HasSuffix(f.To, "/") && !info.IsDir() {
			f.To += path.Base(f.From)
		}
		r.Files = append(r.Files, File{From: f.From, To: join("/", f.To)})
	}
	return nil
}

func localPath(name string) string {
	if name = path.Clean(name); name == "." || strings.HasPrefix(name, "../") {
		return name
	}
	return "./" + name
}

// join resolves name against dir as a shell would.
func join(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

// inference is the state of reading one project's build files.
type inference struct {
	project *project.Project
	release Release
	make    *makefile.Makefile
	notes   Notes
	// dockerfile is the file that is followed, once that is known.
	dockerfile string
	ignore     *dockerfile.Ignore
}

// fallbackBinary is the manager of a project whose Dockerfile does not show how it is compiled.
func (in *inference) fallbackBinary() Binary {
	for _, target := range []string{"manager", "build", "build-operator"} {
		for _, b := range in.buildsOfTarget(target, ".", nil) {
			if in.locate(&b.Binary) {
				return b.Binary
			}
		}
	}
	b := in.koBinary()
	if len(b.Main) > 0 && in.locate(&b) {
		return b
	}
	b.Dir, b.Main = "", nil
	for _, dir := range []string{"cmd", "cmd/manager", "cmd/operator", "cmd/controller", "cmd/controller-manager", "cmd/" + in.project.Name, "."} {
		if pkg, err := build.ImportDir(in.project.Path(dir), 0); pkg.IsCommand() || err != nil && in.project.Has(path.Join(dir, "main.go")) {
			b.Main = []string{localPath(dir)}
			break
		}
	}
	return b
}

// locate rewrites a build's import paths to local ones, and reports whether they are all in the project.
func (in *inference) locate(b *Binary) bool {
	for i, main := range b.Main {
		if rest, ok := strings.CutPrefix(main+"/", in.project.Module+"/"); ok {
			main, _ = filepath.Rel(in.project.Path(b.Dir), filepath.Join(in.project.ModuleDir, rest))
		}
		if b.Main[i] = localPath(main); !in.project.Has(path.Join(b.Dir, main)) {
			return false
		}
	}
	return true
}

// knownStamps drops the -X flags whose value would take running the project's tools, and says so.
func (in *inference) knownStamps(all []string) (known []string) {
	var unknown []string
	for _, stamp := range all {
		name, value, _ := strings.Cut(stamp, "=")
		switch {
		case value != "" && !strings.Contains(stamp, makefile.Unknown):
			known = append(known, stamp)
		case strings.HasSuffix(strings.ToLower(name), ".version") && !strings.Contains(name, makefile.Unknown):
			known = append(known, name+"="+in.release.Version)
		default:
			unknown = append(unknown, strings.ReplaceAll(name, makefile.Unknown, "?"))
		}
	}
	if len(unknown) > 0 {
		in.notes.Unstamped = append(in.notes.Unstamped, finding.New(finding.Info, finding.Build, "not stamped, because the value is not plain: %s", strings.Join(unknown, ", ")).
			WithFix("if the operator needs it, set build.ldflags in slipway.yaml"))
	}
	return known
}
