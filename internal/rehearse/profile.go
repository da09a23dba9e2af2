package rehearse

import (
	"cmp"
	"strings"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/openshift"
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

// orProfile puts the other profile before a fix, if that serves an API which the text names.
func (r *rehearsal) orProfile(text, fix string) string {
	if r.Profile == sandbox.Plain && openshift.Serves(text) {
		return profileFix + "; or " + fix
	}
	return fix
}
