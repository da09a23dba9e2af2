package scaffold

import (
	"context"
	"errors"
	"os"
	"strconv"

	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
)

const (
	helmPlugin = "helm.kubebuilder.io/v2-alpha"
	// givenInstaller is spelt otherwise than the plugin's default, for which it would run `make build-installer`.
	givenInstaller = "./" + project.InstallerFile
	// chartWorkflow is what the plugin writes to install the chart on kind, which takes Docker.
	chartWorkflow = ".github/workflows/test-chart.yml"
)

// Chart has kubebuilder's Helm plugin make a chart of an installer's text, and returns the files that it wrote.
// It writes no installer, since a project that has one ships that too.
func Chart(ctx context.Context, dir string, installer []byte, force bool, report progress.Reporter) (written []string, err error) {
	r := Request{Dir: dir, Command: "edit", Flags: map[string]string{"plugins": helmPlugin, "manifests": givenInstaller, "force": strconv.FormatBool(force)}}
	if err := checkProject(&r); err != nil {
		return nil, err
	}
	scratch, err := workdir.New(ctx, "scaffold")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, scratch.Remove()) }()
	d, err := newDraft(dir, scratch.Path)
	if err != nil {
		return nil, err
	}
	if err := d.write(project.InstallerFile, manifest.Normalize(installer)); err != nil {
		return nil, err
	}
	notes, err := runKubebuilder(ctx, d.dir, r.args())
	if err != nil {
		return nil, err
	}
	report.Note(notes...)
	if err := errors.Join(d.restore(project.InstallerFile), d.restore(chartWorkflow), d.replace("PROJECT", givenInstaller, project.InstallerFile)); err != nil {
		return nil, err
	}
	return d.commit()
}

// restore takes back whatever has become of a file.
func (d *draft) restore(name string) error {
	if content, existed := d.before[name]; existed {
		return d.write(name, content)
	}
	return os.RemoveAll(d.path(name))
}
