package codegen

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/controller-tools/pkg/crd"
	"sigs.k8s.io/controller-tools/pkg/deepcopy"
	"sigs.k8s.io/controller-tools/pkg/genall"
	"sigs.k8s.io/controller-tools/pkg/markers"
	"sigs.k8s.io/controller-tools/pkg/rbac"
	"sigs.k8s.io/controller-tools/pkg/schemapatcher"
	"sigs.k8s.io/controller-tools/pkg/webhook"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/makefile"
	"github.com/slipway-dev/slipway/internal/project/recipe"
)

const (
	tool        = "controller-gen"
	boilerplate = "hack/boilerplate.go.txt"
	commandsFix = "give controller-gen's arguments under generators.commands in slipway.yaml"
)

// call is one run of controller-gen.
type call struct {
	Dir  string
	Args []string
}

// recipes are a project's calls, and where they are written.
type recipes struct {
	calls  []call
	source finding.Position
	notes  []finding.Finding
}

// UsesControllerGen reports whether the project's Makefile runs controller-gen, perhaps another version of it.
func UsesControllerGen(p *project.Project) bool { return len(fromMakefile(p).calls) > 0 }

// readRecipes takes the calls from slipway.yaml, or else the Makefile, or else as kubebuilder has them.
func readRecipes(p *project.Project) recipes {
	settings := p.Config.Generators
	r := recipes{source: p.Config.Source.At("generators", "commands")}
	for _, command := range settings.Commands {
		for _, words := range recipe.Calls(tool + " " + strings.TrimPrefix(command, tool)) {
			r.calls = append(r.calls, call{p.Dir, words[1:]})
		}
	}
	if len(r.calls) == 0 {
		r = fromMakefile(p)
	}
	if len(r.calls) > 0 {
		return r
	}
	object, paths := "object", []string{"paths=./..."}
	if p.Has(boilerplate) {
		object += fmt.Sprintf(":headerFile=%q,year=\"%d\"", boilerplate, time.Now().Year())
	}
	if len(settings.Paths) > 0 {
		paths = nil
	}
	for _, pattern := range settings.Paths {
		paths = append(paths, "paths="+strconv.Quote(pattern))
	}
	r.calls = []call{{p.Dir, append(paths, object, "rbac:roleName="+RoleName, "crd", "webhook", "output:crd:artifacts:config=config/crd/bases")}}
	return r
}

func fromMakefile(p *project.Project) recipes {
	r := recipes{source: finding.Position{File: p.Path("Makefile")}}
	rules := makefile.Load(p.Dir, map[string]string{"CONTROLLER_GEN": tool}, func(command string) string {
		if answer, ok := map[string]string{"pwd": ".", "date +%Y": strconv.Itoa(time.Now().Year())}[strings.TrimSpace(command)]; ok {
			return answer
		}
		return makefile.Unknown
	})
	for _, target := range []string{"generate", "manifests"} {
		for _, command := range rules.Commands(target) {
			dir, outer := p.Dir, p.Dir
			for _, words := range recipe.Calls(command) {
				args, generates := toolArguments(words)
				switch next := (call{dir, args}); {
				case words[0] == "(":
					outer = dir
				case words[0] == ")":
					dir = outer
				case words[0] == "cd" && len(words) == 2:
					dir = resolve(dir, words[1])
				case generates:
					if !slices.ContainsFunc(r.calls, func(c call) bool { return c.Dir == dir && slices.Equal(c.Args, args) }) {
						r.calls = append(r.calls, next)
					}
				}
			}
		}
	}
	return r
}

// toolArguments returns the arguments of a command that has controller-gen generate something.
func toolArguments(words []string) ([]string, bool) {
	at := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(path.Base(word), tool) })
	if at < 0 || at > 0 && (path.Base(words[0]) != "go" || words[1] != "run" && words[1] != "tool") {
		return nil, false
	}
	args := words[at+1:]
	return args, len(args) > 0 && args[0] != "--version"
}

func resolve(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// job is one generator of a call.
type job struct {
	name      string
	generator genall.Generator
	output    genall.OutputRule
	dir       string
	paths     []string
}

func optionsRegistry() (*markers.Registry, error) {
	registry := &markers.Registry{}
	err := genall.RegisterOptionsMarkers(registry)
	define := func(name string, value any) {
		if err == nil {
			err = registry.Define(name, markers.DescribesPackage, value)
		}
	}
	for name, generator := range map[string]genall.Generator{
		"": nil, "crd": crd.Generator{}, "rbac": rbac.Generator{}, "object": deepcopy.Generator{}, "webhook": webhook.Generator{}, "schemapatch": schemapatcher.Generator{},
	} {
		prefix := "output:"
		if generator != nil {
			define(name, generator)
			prefix += name + ":"
		}
		define(prefix+"dir", genall.OutputToDirectory(""))
		define(prefix+"artifacts", genall.OutputArtifacts{})
		define(prefix+"none", genall.OutputToNothing)
		define(prefix+"stdout", genall.OutputToNothing)
	}
	return registry, err
}

// jobs reads the calls' arguments as controller-gen does.
func (r *recipes) jobs() (jobs []job, err error) {
	registry, err := optionsRegistry()
	if err != nil {
		return nil, err
	}
	for _, c := range r.calls {
		var own []job
		var paths []string
		outputs := map[string]genall.OutputRule{}
		for _, arg := range c.Args {
			if strings.HasPrefix(strings.TrimPrefix(arg, "output:"), "applyconfiguration") {
				r.notes = append(r.notes, finding.New(finding.Warning, finding.Generate, "slipway does not generate apply configurations").
					At(r.source).WithFix("run controller-gen applyconfiguration for those"))
				continue
			}
			option := "+" + strings.TrimPrefix(arg, "+")
			definition := registry.Lookup(option, markers.DescribesPackage)
			if definition == nil || strings.Contains(arg, makefile.Unknown) {
				return nil, finding.Reject(finding.Generate, r.source, fmt.Sprintf("cannot use controller-gen's argument %q", strings.ReplaceAll(arg, makefile.Unknown, "…")), commandsFix)
			}
			value, err := definition.Parse(option)
			if err != nil {
				return nil, finding.Reject(finding.Generate, r.source, fmt.Sprintf("controller-gen %s does not take %q: %v", Version, arg, err), "correct it, or "+commandsFix)
			}
			switch value := value.(type) {
			case genall.Generator:
				own = append(own, job{name: definition.Name, generator: value, dir: c.Dir})
			case genall.OutputRule:
				outputs[strings.TrimPrefix(definition.Name[:strings.LastIndex(definition.Name, ":")+1], "output:")] = value
			case genall.InputPaths:
				paths = append(paths, value...)
			}
		}
		for _, j := range own {
			j.paths, j.output = paths, genall.OutputArtifacts{Config: genall.OutputToDirectory(filepath.Join("config", j.name))}
			for _, key := range []string{"", j.name + ":"} {
				if outputs[key] != nil {
					j.output = outputs[key]
				}
			}
			jobs = append(jobs, j)
		}
	}
	return jobs, nil
}
