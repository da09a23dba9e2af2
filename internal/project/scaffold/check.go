package scaffold

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kubebuilder/v4/pkg/model/resource"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
)

func checkProject(r *Request) error {
	file := finding.Position{File: filepath.Join(r.Dir, "PROJECT")}
	if _, err := os.Stat(file.File); err != nil {
		return finding.Reject(finding.Project, finding.Position{File: r.Dir}, "there is no PROJECT file here", "run this in the project's top directory, or start one with `slipway init`")
	}
	p, err := project.Load(r.Dir)
	if err != nil {
		return err
	}
	if p.ModuleDir != p.Dir {
		return finding.Reject(finding.Scaffold, file, "the project has no go.mod of its own", "use kubebuilder to add to a project inside a larger module")
	}
	for _, layout := range p.Layout {
		if !strings.HasSuffix(layout, "go.kubebuilder.io/v4") && layout != "kustomize.common.kubebuilder.io/v2" {
			if strings.HasPrefix(layout, "go.") {
				return finding.Reject(finding.Scaffold, file, fmt.Sprintf("`slipway %s` needs layout v4, and this project has %s", r.Command, layout),
					"migrate it with `kubebuilder alpha generate`; slipway's other commands read it as it is")
			}
			if r.Flags["plugins"] == "" { // an optional plugin, which slipway does not have
				r.Flags["plugins"] = "go.kubebuilder.io/v4"
			}
		}
	}
	if r.Command == "create api" && r.Flags["resource"] != "false" {
		return cmp.Or(checkKind(file.File, r.Flags), checkImportName(r))
	}
	return nil
}

// checkImportName refuses an API whose controller would not compile, because kubebuilder imports it under a name that its templates use too.
func checkImportName(r *Request) error {
	taken := []string{"metav1"}
	if r.DeploysImage() {
		taken = append(taken, "appsv1", "corev1")
	}
	name := resource.Resource{GVK: resource.GVK{Group: r.Flags["group"], Version: r.Flags["version"]}}.ImportAlias()
	if r.Flags["controller"] == "false" || !slices.Contains(taken, name) {
		return nil
	}
	return finding.Reject(finding.Scaffold, finding.Position{},
		fmt.Sprintf("the controller would not compile: it would import both this API and one of Kubernetes' as %s", name), "choose another --group or --version, such as v1alpha1")
}

// checkKind refuses a kind whose CRD, files or list type would collide with another's. kubebuilder does not.
func checkKind(projectFile string, flags map[string]string) error {
	var config struct {
		Resources []struct {
			Group  string    `json:"group"`
			Kind   string    `json:"kind"`
			Plural string    `json:"plural"`
			API    *struct{} `json:"api"`
		} `json:"resources"`
	}
	document, err := manifest.ReadOne(projectFile)
	if err == nil {
		err = document.Decode(finding.Project, &config)
	}
	kind := flags["kind"]
	for i, other := range config.Resources {
		if other.API == nil || other.Group != flags["group"] || other.Kind == kind {
			continue
		}
		samePlural := cmp.Or(other.Plural, resource.RegularPlural(other.Kind)) == cmp.Or(flags["plural"], resource.RegularPlural(kind))
		if samePlural || strings.EqualFold(other.Kind, kind) || kind == other.Kind+"List" || other.Kind == kind+"List" {
			return finding.Reject(finding.Scaffold, document.At("resources", strconv.Itoa(i)),
				fmt.Sprintf("kind %s would collide with %s, over its plural, its files or its list type", kind, other.Kind), "choose another --kind or --plural")
		}
	}
	return err
}
