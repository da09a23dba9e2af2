package deploy

import (
	"bytes"
	"cmp"
	"context"
	"os"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
)

// Installer returns the text of dist/install.yaml: config/default in one file, as `make build-installer` writes it.
// image is the manager's. If that is empty, a scaffold's placeholder gives way to the image that the file has already, or else to the project's.
func Installer(ctx context.Context, p *project.Project, image string) ([]byte, error) {
	m, err := Load(ctx, p)
	if err != nil {
		return nil, err
	}
	if image == "" && project.IsPlaceholder(m.Manager.Image) {
		image = cmp.Or(ManagerImageIn(p, p.Path(project.InstallerFile)), p.DefaultImage())
	}
	if image != "" {
		m.setImage(image)
	}
	var documents [][]byte
	for _, o := range m.Objects {
		text, err := yaml.Marshal(o.Object)
		if err != nil {
			return nil, err
		}
		documents = append(documents, text)
	}
	saved, _ := os.ReadFile(p.Path(project.InstallerFile)) // there may be none yet
	return manifest.SavedLike(saved, bytes.Join(documents, []byte("---\n"))), nil
}

// ManagerImageIn returns the manager's image in a file of manifests, or "".
func ManagerImageIn(p *project.Project, file string) string {
	objects, _ := manifest.ReadObjects(file) // one that cannot be read names none
	return ManagerImageOf(p, objects)
}

// ManagerImageOf is ManagerImageIn for objects.
func ManagerImageOf(p *project.Project, objects []manifest.Object) string {
	if m, err := withManager(p, objects, nil); err == nil {
		return m.Manager.Image
	}
	return ""
}
