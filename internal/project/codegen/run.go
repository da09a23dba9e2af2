package codegen

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/packages"
	"sigs.k8s.io/controller-tools/pkg/crd"
	"sigs.k8s.io/controller-tools/pkg/genall"
	"sigs.k8s.io/controller-tools/pkg/loader"
	"sigs.k8s.io/controller-tools/pkg/schemapatcher"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/gotool"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
)

// generation is one run of a project's generators.
type generation struct {
	*lastRun
	project *project.Project
	// honoured are the RBAC markers that a generator has read, and scanned the files that it looked in.
	honoured, scanned map[string]bool
}

// run loads each set of packages once, for all the generators that read it.
func run(ctx context.Context, p *project.Project, r recipes, part Part) (_ *lastRun, err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = toolPanic(problem)
		}
	}()
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // nearly all that it allocates stays in use
	r.notes = nil
	jobs, err := r.jobs()
	if err != nil {
		return nil, err
	}
	jobs = slices.DeleteFunc(jobs, func(j job) bool { return part != Everything && (j.name == "object") != (part == Code) })
	result := &lastRun{
		Outputs: map[string][]byte{}, Inputs: map[string]string{}, Earlier: map[string]earlierCRD{},
		Warnings: append(r.notes, newerGo(p)...),
	}
	g := &generation{result, p, map[string]bool{}, map[string]bool{}}
	for len(jobs) > 0 {
		first := jobs[0]
		var together, rest []job
		for _, j := range jobs {
			if j.dir == first.dir && slices.Equal(j.paths, first.paths) {
				together = append(together, j)
			} else {
				rest = append(rest, j)
			}
		}
		if err := g.load(ctx, together); finding.From(err) != nil {
			return nil, append(finding.Invalid(newerGo(p)), finding.From(err)...)
		} else if err != nil {
			return nil, err
		}
		jobs = rest
	}
	if len(g.scanned) > 0 {
		g.Warnings = append(g.Warnings, g.droppedMarkers()...)
	}
	return g.lastRun, nil
}

func (g *generation) load(ctx context.Context, jobs []job) error {
	// A package is type-checked once, and deep copies need more of its imports than schemas do.
	rank := func(j job) int {
		if j.name == "object" {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(jobs, func(a, b job) int { return rank(a) - rank(b) })
	var generators genall.Generators
	for i := range jobs {
		generators = append(generators, &jobs[i].generator)
	}
	module := gotool.Module{Dir: jobs[0].dir}
	runtime, err := generators.ForRootsWithConfig(&packages.Config{Context: ctx, Dir: module.Dir, Env: withDriver(module.Env())}, listedOnce(module.Dir, jobs[0].paths)...)
	if err != nil {
		return module.Explain(ctx, err, strings.Replace(err.Error(), "stderr: ", "\n", 1))
	}
	for _, j := range jobs {
		if err := g.generate(runtime.GenerationContext, j); err != nil {
			if problems := packageErrors(module.Dir, runtime.Roots); problems != nil {
				return problems
			}
			return finding.Reject(finding.Generate, finding.Position{}, fmt.Sprintf("the %s generator failed: %v", j.name, err), "correct the markers or options that it names")
		}
	}
	g.noteSources(runtime.Roots)
	return packageErrors(module.Dir, runtime.Roots)
}

func (g *generation) generate(shared genall.GenerationContext, j job) error {
	switch generator := j.generator.(type) {
	case crd.Generator:
		if g.project.Config.Generators.EmbeddedMetadata && generator.GenerateEmbeddedObjectMeta == nil {
			generator.GenerateEmbeddedObjectMeta = new(true)
		}
		j.generator = generator
	case schemapatcher.Generator:
		generator.ManifestsPath = resolve(j.dir, generator.ManifestsPath)
		j.generator, g.Volatile = generator, true // it reads its own output
	}
	// A checker that served every generator would follow the imports of each controller.
	if shared.Checker = nil; j.name != "rbac" && j.name != "webhook" {
		shared.Checker = &loader.TypeChecker{NodeFilters: genall.Generators{&j.generator}.CheckFilters()}
	}
	if j.name == "rbac" {
		g.noteMarkers(shared)
	}
	if j.name == "crd" || j.name == "schemapatch" {
		keepTextTypesText(shared)
	}
	files, err := g.capture(shared, j)
	if err == nil && j.name == "crd" && g.project.Config.Generators.TrimDescriptions {
		err = trimOversized(files, shared.Roots, func() (map[string][]byte, error) { return g.capture(shared, j) })
	}
	if err == nil && j.name == "crd" {
		err = g.generateAsEarlier(shared, j, files)
	}
	for path, content := range files {
		if g.Outputs[path] = content; j.name == "rbac" {
			g.Roles = append(g.Roles, path)
		}
	}
	return err
}

// attribution is where controller-tools writes the version of whichever program it is part of.
var attribution = regexp.MustCompile(`(?m)^(    controller-gen\.kubebuilder\.io/version:) .*$`)

func (g *generation) capture(shared genall.GenerationContext, j job) (map[string][]byte, error) {
	disk := &virtualDisk{job: j, inputs: g.Inputs, written: memory{}}
	shared.OutputRule, shared.InputRule = disk, disk
	err := j.generator.Generate(&shared)
	files := map[string][]byte{}
	for path, content := range disk.written {
		files[path] = attribution.ReplaceAll(content.Bytes(), []byte("$1 "+Version))
	}
	delete(files, "")
	return files, err
}

// virtualDisk resolves a job's paths as controller-gen would in its directory, and keeps what it writes.
type virtualDisk struct {
	job
	inputs  map[string]string
	written memory
}

func (d *virtualDisk) OpenForRead(name string) (io.ReadCloser, error) {
	path := resolve(d.dir, name)
	d.inputs[path] = hashPath(path)
	text, err := manifest.ReadText(path)
	return io.NopCloser(bytes.NewReader(text)), err
}

func (d *virtualDisk) Open(pkg *loader.Package, name string) (io.WriteCloser, error) {
	dir := ""
	switch rule := d.output.(type) {
	case genall.OutputToDirectory:
		dir = string(rule)
	case genall.OutputArtifacts:
		if dir = string(rule.Config); pkg != nil {
			if dir = string(rule.Code); dir == "" {
				dir = filepath.Dir(pkg.CompiledGoFiles[0])
			}
		}
	default:
		return d.written.Open(pkg, "")
	}
	return d.written.Open(pkg, filepath.Join(resolve(d.dir, dir), name))
}

var position = regexp.MustCompile(`^(.+\.go):(\d+)(?::(\d+))?$`)

// unsupportedAlias matches how controller-tools refuses an alias of a type that has no name.
var unsupportedAlias = regexp.MustCompile(`^unsupported type \*types\.(Map|Slice|Array|Struct) for identifier (\w+)`)

// packageErrors returns what controller-gen would print. Only part of each package is type-checked, so not those errors.
func packageErrors(dir string, roots []*loader.Package) error {
	var found finding.Invalid
	packages.Visit(unwrap(roots), nil, func(pkg *packages.Package) {
		for _, problem := range pkg.Errors {
			f := finding.New(finding.Error, finding.Generate, "%s", problem.Msg).WithFix("correct the marker or type")
			if m := position.FindStringSubmatch(problem.Pos); m != nil {
				f.Position.File = resolve(dir, m[1])
				f.Position.Line, _ = strconv.Atoi(m[2])
				f.Position.Column, _ = strconv.Atoi(m[3])
			} else if len(pkg.CompiledGoFiles) > 0 {
				f.Position.File = filepath.Dir(pkg.CompiledGoFiles[0])
			}
			alias := unsupportedAlias.FindStringSubmatch(problem.Msg)
			switch {
			case problem.Kind == packages.TypeError:
				continue
			case problem.Kind != packages.UnknownError:
				f.Rule, f.Fix = finding.Compile, "correct this until `go build ./...` passes"
			case alias != nil:
				f.Message = fmt.Sprintf("controller-gen cannot make a schema of %s, which is an alias of a %s type", alias[2], strings.ToLower(alias[1]))
				f.Fix = fmt.Sprintf("remove the `=` from `type %s = …`, so that it is a type of its own", alias[2])
			case strings.Contains(problem.Msg, "no storage version"):
				f.Fix = "put `// +kubebuilder:storageversion` above the type of one version, or run `slipway create webhook --conversion`"
			}
			// The errors that follow a syntax error in a file are mostly its echo.
			if !slices.ContainsFunc(found, func(o finding.Finding) bool {
				return o.String() == f.String() || o.Rule == finding.Compile && o.Position.File == f.Position.File
			}) {
				found = append(found, f)
			}
		}
	})
	for _, f := range found {
		if gotool.IsEnvironmental(f.Message) {
			return fmt.Errorf("loading the Go packages: %s", f.Message)
		}
	}
	if found == nil {
		return nil
	}
	return found
}

func unwrap(roots []*loader.Package) (all []*packages.Package) {
	for _, root := range roots {
		all = append(all, root.Package)
	}
	return all
}
