package cli

import (
	"cmp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/image/store"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/makefile"
)

// here is the project in the working directory, or an empty one where there is none.
func here() (*project.Project, error) {
	if !project.Is(".") {
		return &project.Project{Dir: "."}, nil
	}
	return project.Open(".")
}

// argAt returns an argument that may have been left out.
func argAt(args []string, i int, fallback string) string {
	if i < len(args) {
		return args[i]
	}
	return fallback
}

// argOr returns the first argument, or else what the project in the working directory says.
func argOr(args []string, fallback func(*project.Project) string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	p, err := here()
	if err != nil {
		return "", err
	}
	return fallback(p), nil
}

func bundleDir(args []string) (string, error) {
	return argOr(args, func(p *project.Project) string { return cmp.Or(finding.Relative(p.BundleDir()), "bundle") })
}

func catalogDir(args []string) (string, error) { return argOr(args, (*project.Project).CatalogDir) }

func defaultImage() (string, error) { return argOr(nil, (*project.Project).DefaultImage) }

func defaultBundleImage(args []string) (string, error) {
	dir, err := bundleDir(args)
	if err != nil {
		return "", err
	}
	p, err := here()
	if err != nil {
		return "", err
	}
	pkg, tag := "operator", "latest"
	if b, err := bundle.Load(dir); err == nil { // building it says what is wrong
		pkg, tag = b.Package(), "v"+bundle.Tag(b.CSV.Spec.Version.Version)
	}
	return publishedAs(p, p.Config.Publish.BundleImage, "-bundle", "BUNDLE_IMG", pkg, tag), nil
}

func defaultCatalogImage() (string, error) {
	p, err := here()
	if err != nil {
		return "", err
	}
	return publishedAs(p, p.Config.Publish.CatalogImage, "-catalog", "CATALOG_IMG", cmp.Or(p.Name, "operator"), "latest"), nil
}

// publishedAs is the name that a release would give one of its images, or else the Makefile's, or else a local one.
func publishedAs(p *project.Project, configured, suffix, variable, pkg, tag string) string {
	if operator := p.Config.Publish.Image; configured == "" && operator != "" {
		configured = bundle.Repository(operator) + suffix
	}
	if configured != "" && !bundle.HasTagOrDigest(configured) {
		configured += ":" + tag
	}
	return cmp.Or(configured, makefile.Load(p.Dir, nil, nil).Variable(variable), strings.ToLower(pkg)+suffix+":"+tag)
}

// tagOr parses the given reference, or else the default one.
func (s streams) tagOr(given string, fallback func() (string, error), toPush bool) (name.Tag, error) {
	if given == "" {
		if err := s.do(func(*progress) (err error) {
			given, err = fallback()
			return err
		}); err != nil {
			return name.Tag{}, err
		}
	}
	ref, err := parseTag("the image", given)
	if err == nil && toPush {
		err = store.CheckPushable(ref)
	}
	return ref, err
}
