package rehearse

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/internal/certmanager"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/openshift"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/sandbox"
)

const (
	versionsAnnotation = "com.redhat.openshift.versions"
	maxVersionProperty = "olm.maxOpenShiftVersion"
	profileFix         = "pass --profile openshift, or set install.profile in slipway.yaml"
)

// chooseProfile settles the sandbox's profile. If the user named none, it tells a bundle for OpenShift of the other.
func (r *rehearsal) chooseProfile() {
	newest := r.plan.Newest()
	named := cmp.Or(r.Profile, sandbox.Profile(newest.Project.Config.Install.Profile))
	r.Profile = cmp.Or(named, sandbox.Plain)
	if r.report.Profile = string(r.Profile); named != "" {
		return
	}
	b := newest.Bundle
	hint := finding.New(finding.Info, finding.Simulated, "the bundle declares OpenShift versions, and this is plain Kubernetes").WithFix("to rehearse on a simulated OpenShift, %s", profileFix)
	if b.Annotations[versionsAnnotation] != "" {
		r.report.Add(stageProject, hint.At(b.AnnotationPosition(versionsAnnotation)))
		return
	}
	for i, p := range b.Properties {
		if p.Type == maxVersionProperty {
			r.report.Add(stageProject, hint.At(b.PropertyPosition(i)))
			return
		}
	}
	if strings.Contains(b.CSV.Annotations["olm.properties"], maxVersionProperty) {
		r.report.Add(stageProject, hint.At(b.Position("metadata", "annotations", "olm.properties")))
	}
}

// chooseSimulations makes prerequisites of the APIs that slipway.yaml wants simulated. A real cluster has to have them.
func (r *rehearsal) chooseSimulations() {
	config := r.plan.Newest().Project.Config
	if r.setup.certManager = slices.Contains(config.Simulate, project.CertManager) && !r.shared() && !r.Static; r.setup.certManager {
		r.setup.prerequisites = append(r.setup.prerequisites, certmanager.CRDs()...)
		r.report.Add(stageProject, finding.New(finding.Info, finding.Simulated, "cert-manager is simulated: every issuer signs at once, and nothing is validated or renewed").At(config.Source.At("simulate")))
	}
}

// orProfile puts the other profile or a simulation before a fix, if that serves an API which the text names.
func (r *rehearsal) orProfile(text, fix string) string {
	if r.Profile == sandbox.Plain && openshift.Serves(text) {
		return profileFix + "; or " + fix
	} else if !r.shared() && !r.setup.certManager && strings.Contains(text, project.CertManager) {
		return "list cert-manager under simulate in slipway.yaml; or " + fix
	}
	return fix
}
