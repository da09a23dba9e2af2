package script

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/slipway-dev/slipway/internal/fn/script/engine"
	"github.com/slipway-dev/slipway/internal/manifest"
)

const (
	// entryName is the module that starts a program, and mainName what it calls the user's script.
	entryName = "<entry>"
	mainName  = "<main>"

	emptySourceMap = `//# sourceMappingURL=data:application/json,{"version":3,"sources":[],"mappings":""}`
)

var (
	// resourceModule is bundled once for each directory that imports it.
	resourceModule = module{engine.BuiltinSpace, "std/resource.ts"}
	validateModule = module{engine.BuiltinSpace, "kubernetes/validate.ts"}
)

// setup makes the resolver esbuild's only way to files.
func (r *resolver) setup(build api.PluginBuild) {
	build.OnResolve(api.OnResolveOptions{Filter: ".*"}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
		from := module{args.Namespace, args.Importer}
		switch {
		case args.Kind == api.ResolveEntryPoint && args.Path == entryName:
			return api.OnResolveResult{Namespace: engine.BuiltinSpace, Path: entryName}, nil
		case args.Path == mainName:
			return api.OnResolveResult{Namespace: r.main.space, Path: r.main.path}, nil
		}
		to, err := r.resolve(from, args.Path)
		if err != nil && args.Kind == api.ResolveJSRequireCall {
			// Libraries ask for Node's modules on paths that they may never take. The call throws if one is.
			return api.OnResolveResult{External: true}, nil
		}
		if err != nil {
			return api.OnResolveResult{}, err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.edges[from] = append(r.edges[from], edge{to, args.Path})
		result := api.OnResolveResult{Namespace: to.space, Path: to.path}
		if to == resourceModule {
			result.Suffix = "?" + from.space + ":" + path.Dir(from.path)
		}
		if to.space == engine.BuiltinSpace {
			result.SideEffects = api.SideEffectsFalse
		}
		return result, nil
	})
	build.OnLoad(api.OnLoadOptions{Filter: ".*"}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
		m := module{args.Namespace, args.Path}
		text, err := r.load(m)
		if m == resourceModule {
			ref, _ := json.Marshal(strings.TrimPrefix(args.Suffix, "?"))
			text = strings.Replace(text, "'<module>'", string(ref), 1)
		}
		loader := map[string]api.Loader{".ts": api.LoaderTS, ".mts": api.LoaderTS, ".json": api.LoaderJSON}[path.Ext(m.path)]
		if loader != api.LoaderJSON && strings.Contains(text, "sourceMappingURL") {
			// The last such comment counts. esbuild would read the file that another names, wherever it is.
			text += "\n" + emptySourceMap
		}
		return api.OnLoadResult{Contents: &text, Loader: cmp.Or(loader, api.LoaderJS)}, err
	})
}

func (r *resolver) load(m module) (string, error) {
	var data []byte
	var err error
	switch {
	case m == module{engine.BuiltinSpace, entryName}:
		return r.entry(), nil
	case r.isText(m):
		data = []byte(r.Text)
	case m == module{engine.ScriptSpace, r.File}:
		data, err = manifest.ReadBytes(filepath.Join(r.Dir, r.File))
	default:
		data, err = fs.ReadFile(r.files[m.space], m.path)
	}
	return string(manifest.Normalize(data)), err
}

func (r *resolver) entry() string {
	if r.Command == nil {
		return fmt.Sprintf("import %q;", mainName)
	}
	flags, _ := json.Marshal(r.Command) // booleans always encode
	return fmt.Sprintf("import main from %q; import { %s as command } from '@jkcfg/std/internal/commands'; await command(main, %s);", mainName, r.Command.Name, flags)
}

// walk visits each module of the program once, in the order of the imports.
func (r *resolver) walk(visit func(edge)) {
	seen := map[module]bool{}
	var follow func(edge)
	follow = func(e edge) {
		if !seen[e.to] {
			seen[e.to] = true
			visit(e)
			for _, next := range r.edges[e.to] {
				follow(next)
			}
		}
	}
	follow(edge{r.main, cmp.Or(r.Module, r.File)})
}

func (r *resolver) imports() (all []Import) {
	r.walk(func(e edge) {
		if e.to.space != engine.BuiltinSpace && !r.isText(e.to) {
			file, _ := filepath.Abs(r.label(e.to)) // without a working directory, nothing was read
			all = append(all, Import{file, e.specifier})
		}
	})
	return all
}

func (r *resolver) needsSchemas() (needed bool) {
	r.walk(func(e edge) { needed = needed || e.to == validateModule })
	return needed
}
