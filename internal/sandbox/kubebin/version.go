package kubebin

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"

	"github.com/slipway-dev/slipway/internal/host/gotool"
)

// Oldest is the earliest Kubernetes whose garbage collector slipway-kube can run.
const Oldest = "v1.33"

const kubernetes = "k8s.io/kubernetes"

// ParseVersion reads a full release of Kubernetes, with or without its v.
func ParseVersion(text string) (string, error) {
	version := "v" + strings.TrimPrefix(text, "v")
	switch {
	case version == semver.MajorMinor(Version):
		return Version, nil
	case semver.Major(version) != "v1" || semver.Canonical(version) != version:
		return "", fmt.Errorf("%q is not a release of Kubernetes, such as %s", text, Version)
	case semver.Compare(version, Oldest) < 0:
		return "", fmt.Errorf("the sandbox runs Kubernetes %s or later, not %s", Oldest, version)
	}
	return version, nil
}

// retarget rewrites the module for another Kubernetes, taking that release's own pins. Its
// go.mod lists the staging modules as v0.0.0; they are published as v0.N.P.
func retarget(ctx context.Context, module gotool.Module, version string) error {
	path := filepath.Join(module.Dir, "go.mod")
	if err := os.WriteFile(path, []byte("module slipway-kube\n\ngo 1.26\n"), 0o644); err != nil {
		return err
	}
	var download struct{ GoMod, Error string }
	answer, err := module.Plain(ctx, "mod", "download", "-json", kubernetes+"@"+version).Output()
	if json.Unmarshal(answer, &download) != nil || err != nil {
		return module.Explain(ctx, err, download.Error)
	}
	text, err := os.ReadFile(download.GoMod)
	if err != nil {
		return err
	}
	upstream, err := modfile.Parse(download.GoMod, text, nil)
	if err != nil {
		return err
	}
	own := "module slipway-kube\n\ngo 1.26\n\nrequire " + kubernetes + " " + version + "\n"
	for _, r := range upstream.Replace {
		if slices.ContainsFunc(upstream.Require, func(q *modfile.Require) bool { return q.Mod.Path == r.Old.Path }) {
			own += fmt.Sprintf("require %s v0%s\n", r.Old.Path, strings.TrimPrefix(version, "v1"))
		}
	}
	if err := os.WriteFile(path, []byte(own), 0o644); err != nil {
		return err
	}
	output, err := module.Plain(ctx, "list", "-mod=mod", "-deps", ".").CombinedOutput()
	return module.Explain(ctx, err, string(output))
}

// GoVersion is the oldest Go that builds the control plane, such as go1.26.3.
func GoVersion() string {
	return "go" + string(regexp.MustCompile(`(?m)^go (\d\S+)$`).FindSubmatch(source)[1])
}
