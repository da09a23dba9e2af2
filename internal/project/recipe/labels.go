package recipe

import "github.com/slipway-dev/slipway/internal/project/dockerfile"

// Labels returns the labels that a Dockerfile sets, but for those that depend on a build's arguments.
func Labels(text string) map[string]string {
	instructions, _ := dockerfile.Parse("", []byte(text)) // one that Docker refuses sets none
	return dockerfile.Labels(instructions)
}
