// Package installer puts upstream OLM into a cluster that has none, and takes it out again.
// It leaves alone an OLM that is built into a sandbox or that the distribution ships.
package installer

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/olm"
)

const startDelay = time.Minute

// Installer works on one cluster.
type Installer struct {
	cluster *deploy.Client
	typed   client.Client
	report  progress.Reporter
	timeout time.Duration
}

// New contacts nothing. timeout bounds each wait.
func New(cluster *deploy.Client, timeout time.Duration, report progress.Reporter) (*Installer, error) {
	typed, err := client.New(cluster.Config, client.Options{Scheme: olm.Scheme()})
	return &Installer{cluster, typed, report, timeout}, err
}

// Status describes the cluster's OLM. It waits for a sandbox's, which may have started a moment ago.
func (i *Installer) Status(ctx context.Context) (found olm.Installation, err error) {
	_ = deploy.Poll(ctx, min(i.timeout, startDelay), func() (string, error) { // at the timeout, found says what is amiss
		found, err = i.look(ctx)
		if unready, ok := found.Unready(); ok && found.Origin == olm.Simulated {
			return unready.String(), err
		}
		return "", err
	})
	return found, cmp.Or(context.Cause(ctx), err)
}

// look also asks the PackageManifest API.
func (i *Installer) look(ctx context.Context) (olm.Installation, error) {
	found, err := olm.FindInstallation(ctx, i.typed)
	if err != nil || found.Origin == olm.NotInstalled {
		return found, err
	}
	api := olm.Component{Kind: "API", Name: olm.PackagesGroup, Ready: true, Status: "ready"}
	if _, err := olm.Offers(ctx, i.typed, found.CatalogNamespace, olm.PackageServer); err != nil {
		api.Ready, api.Status = false, "not answering: "+err.Error()
	}
	found.Components = append(found.Components, api)
	return found, nil
}

// CheckVersion fails if the user has named a version, and upstream OLM is installed in another.
func CheckVersion(found olm.Installation, version, fix string) error {
	if version == "" || version == Latest || found.Origin != olm.Upstream || found.Version == "" || sameVersion(found.Version, version) {
		return nil
	}
	return finding.Reject(finding.Version, finding.Position{}, fmt.Sprintf("the cluster has OLM %s, not %s", found.Version, version), fix)
}

// Install applies OLM's manifests and waits until it works. It changes nothing where there is an OLM,
// unless that is one of its own which never came to work.
func (i *Installer) Install(ctx context.Context, source Source) (found olm.Installation, changed bool, err error) {
	if found, err = i.Status(ctx); err != nil || found.Origin == olm.Simulated || found.Origin == olm.Distribution {
		return found, false, err
	}
	if found.Origin == olm.Upstream {
		if unfinished, err := i.isUnfinished(ctx, found, source.Version); !unfinished {
			return found, false, err
		}
	}
	source.Version = cmp.Or(found.Version, source.Version, Pinned)
	objects, err := i.read(ctx, source)
	if err != nil {
		return found, false, err
	}
	for _, csv := range manifest.OfKind(objects, "ClusterServiceVersion") {
		if err := CheckVersion(found, csv.GetLabels()[olm.VersionLabel], "slipway does not upgrade OLM: give the manifests of that version, or run `slipway olm uninstall` first"); err != nil {
			return found, false, err
		}
	}
	if err := i.report.Do("Applying the manifests", func(func(string)) error {
		record, err := i.record(ctx, objects)
		if err == nil {
			_, err = i.cluster.Apply(ctx, append(objects, record), false)
		}
		return err
	}); err != nil {
		return found, true, err
	}
	found, err = i.await(ctx, found, objects)
	return found, true, err
}

// isUnfinished reports whether an upstream OLM is one that slipway installed, and that does not work.
// Another version than the one named is an error, and so is a broken OLM of someone else's.
func (i *Installer) isUnfinished(ctx context.Context, found olm.Installation, version string) (bool, error) {
	if err := CheckVersion(found, version, "slipway does not upgrade OLM: leave --version out, or run `slipway olm uninstall` first"); err != nil {
		return false, err
	}
	unready, isBroken := found.Unready()
	if !isBroken {
		return false, nil
	}
	recorded, err := i.recorded(ctx, found.Namespace)
	if err == nil && recorded == nil {
		err = fmt.Errorf("namespace %s has an OLM that slipway did not install, and its %s", found.Namespace, unready)
		err = finding.WithFix(err, "repair it, or remove it with `slipway olm uninstall`")
	}
	return err == nil, err
}

// await waits until the OLM that the objects make works, and returns the last that was seen of it.
func (i *Installer) await(ctx context.Context, found olm.Installation, objects []manifest.Object) (_ olm.Installation, err error) {
	for _, d := range manifest.OfKind(objects, "Deployment") {
		if err := i.report.Do("Waiting for "+d.String(), func(detail func(string)) error {
			_, err := i.cluster.AwaitRollout(ctx, d, i.timeout, detail)
			return err
		}); err != nil {
			return found, err
		}
	}
	err = i.report.Do("Waiting for the package server", func(detail func(string)) error {
		return deploy.Poll(ctx, i.timeout, func() (string, error) {
			if found, err = i.Status(ctx); err != nil {
				return "", err
			} else if unready, ok := found.Unready(); ok {
				detail(unready.String())
				return "OLM: " + unready.String(), nil
			}
			return "", nil
		})
	})
	return found, err
}

func (i *Installer) read(ctx context.Context, source Source) (objects []manifest.Object, err error) {
	title := "Downloading OLM " + source.Version
	if source.Dir != "" {
		title = "Reading " + source.Dir
	}
	ctx, cancel := context.WithTimeoutCause(ctx, i.timeout, fmt.Errorf("gave up after %s", i.timeout))
	defer cancel()
	err = i.report.Do(title, func(func(string)) error {
		objects, err = source.read(ctx)
		return err
	})
	return objects, err
}
