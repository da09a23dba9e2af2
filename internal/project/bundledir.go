package project

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/project/dockerfile"
	"github.com/slipway-dev/slipway/internal/project/makefile"
)

// BundleDir returns the committed bundle that the project ships, or "".
func (p *Project) BundleDir() string {
	switch m := p.Config.Manifests; {
	case m.Bundle != "":
		return p.Path(m.Bundle)
	case m.Kustomize != "":
		return ""
	}
	usual := []string{"bundle"}
	for _, variant := range plainVariants {
		usual = append(usual, "bundle/"+variant)
	}
	build := makefile.Load(p.Dir, nil, nil)
	// Of variants, the one for plain Kubernetes counts, whichever was generated last.
	for _, dir := range slices.Concat(usual[1:], p.copiedBundles(build), usual[:1], writtenBundles(build)) {
		if p.Has(path.Join(dir, "manifests")) && (slices.Contains(usual, dir) || p.Has(path.Join(dir, "metadata"))) {
			return p.Path(dir)
		}
	}
	return ""
}

var (
	dockerfileFlag = regexp.MustCompile(`\s(?:-f|--file)[\s=]+"?([^\s"]+)`)
	outputFlag     = regexp.MustCompile(`generate bundle\b.*\s--output-dir[\s=]+"?([^\s"]+)|bundle validate\s+"?([^\s"-][^\s"]*)`)
)

// copiedBundles returns the directories that the Dockerfiles of bundle images copy to /manifests, the likeliest first.
func (p *Project) copiedBundles(build *makefile.Makefile) (dirs []string) {
	var files []string
	for _, command := range build.Commands("bundle-build") {
		if m := dockerfileFlag.FindStringSubmatch(command); m != nil {
			files = append(files, m[1])
		}
	}
	for _, file := range append(files, "bundle.Dockerfile") {
		instructions, _ := dockerfile.Read(p.Path(file)) // one that is absent or broken names no bundle
		for _, source := range manifestSources(instructions, build.Variable("VERSION")) {
			// The build's context is the project, or else the Dockerfile's own directory.
			dirs = append(dirs, path.Dir(source), path.Join(path.Dir(file), path.Dir(source)))
		}
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return !fs.ValidPath(dir) })
}

func manifestSources(instructions []dockerfile.Instruction, version string) (sources []string) {
	variables := map[string]string{"VERSION": version}
	for _, in := range instructions {
		var words []string
		for _, arg := range in.Args {
			word, _ := in.Expand(arg, variables)
			words = append(words, word)
		}
		switch {
		case in.Verb == "ARG":
			for _, word := range words {
				if name, value, ok := strings.Cut(word, "="); ok {
					variables[name] = value
				}
			}
		case (in.Verb == "COPY" || in.Verb == "ADD") && len(words) == 2 && path.Join("/", words[1]) == "/manifests":
			sources = append(sources, path.Join(".", words[0]))
		}
	}
	return sources
}

// writtenBundles returns the directories in which `make bundle` writes or validates a bundle.
func writtenBundles(build *makefile.Makefile) (dirs []string) {
	for _, command := range build.Commands("bundle") {
		for _, m := range outputFlag.FindAllStringSubmatch(command, -1) {
			dirs = append(dirs, path.Clean(m[1]+m[2]))
		}
	}
	return dirs
}

// CRDFiles returns the files in which controller-gen writes the project's own CRDs.
func (p *Project) CRDFiles() []string {
	files, _ := fs.Glob(os.DirFS(p.Dir), "config/crd/bases/*.y*ml") // the pattern is valid
	return files
}
