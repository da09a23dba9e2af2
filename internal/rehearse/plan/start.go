package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway-dev/slipway/internal/bundle"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/build"
)

// Command returns what a container of the manager's image runs, by the kubelet's rules.
func (r *Release) Command(c *corev1.Container) []string {
	switch {
	case len(c.Command) > 0:
		return slices.Concat(c.Command, c.Args)
	case len(c.Args) > 0:
		return slices.Concat(r.Manager.Entrypoint, c.Args)
	}
	return slices.Concat(r.Manager.Entrypoint, r.Manager.Cmd)
}

// ManagerContainers are those that run the image which is built for the release.
func (r *Release) ManagerContainers() []*corev1.Container {
	return slices.DeleteFunc(r.Containers(), func(c *corev1.Container) bool { return c.Image != r.ManagerImage.String() })
}

// unwrap has each container that starts a shell script around the manager start the manager itself, since the image has no shell.
func (r *Release) unwrap() {
	for _, c := range r.ManagerContainers() {
		command := r.Command(c)
		if r.Manager.Runs(command) {
			continue
		}
		env := map[string]string{}
		for _, variable := range c.Env {
			env[variable.Name] = variable.Value
			if variable.ValueFrom != nil {
				env[variable.Name] = "$(" + variable.Name + ")" // which the kubelet fills in
			}
		}
		inner, found := r.Manager.Unwrap(command, env)
		if !found {
			continue
		}
		c.Command, c.Args = inner.Command[:1], inner.Command[1:]
		for _, variable := range slices.Sorted(maps.Keys(inner.Env)) {
			if inner.Env[variable] != env[variable] {
				setEnv(c, variable, inner.Env[variable])
			}
		}
		r.SkipsWrapper = r.SkipsWrapper || inner.Lossy
		r.notes = append(r.notes, finding.New(finding.Info, finding.Build, "container %s starts %s, which was not run: the image has no shell, so the rehearsal starts %s itself", c.Name, command[0], inner.Command[0]).
			At(r.DeploymentPosition("")).WithEvidence("as: "+strings.Join(inner.Command, " ")).
			WithFix("to run the script too, set build.base in slipway.yaml to an image that has a shell"))
	}
}

func setEnv(c *corev1.Container, variable, value string) {
	others := slices.DeleteFunc(c.Env, func(e corev1.EnvVar) bool { return e.Name == variable })
	c.Env = append(others, corev1.EnvVar{Name: variable, Value: value})
}

// publishedNames returns the names under which the project publishes this release's image. An operator
// that runs its own image as an operand asks for one of them. written is the manager's image in the manifests.
func (r *Release) publishedNames(written string) (names []name.Tag) {
	for _, image := range []string{written, r.shipped.CSV.Annotations[bundle.ImageKey], r.Project.DefaultImage()} {
		ref, err := name.ParseReference(image)
		if err != nil || project.IsPlaceholder(image) {
			continue
		}
		tags := []string{bundle.Tag(r.Version), "v" + bundle.Tag(r.Version), name.DefaultTag}
		if tag, tagged := ref.(name.Tag); tagged {
			tags = append(tags, tag.TagStr())
		}
		for _, tag := range tags {
			alias := ref.Context().Tag(tag)
			if !slices.ContainsFunc(names, func(other name.Tag) bool { return other.Name() == alias.Name() }) {
				names = append(names, alias)
			}
		}
	}
	return names
}

// Replaces reports whether the user has given another image for a name's repository.
func (r *Release) Replaces(ref name.Tag) bool {
	return slices.ContainsFunc(r.Images, func(image build.Image) bool {
		return image.Operand && image.Name.Context().Name() == ref.Context().Name()
	})
}
