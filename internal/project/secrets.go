package project

import (
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// learnLiterals tells redact the literals of a kustomization's secretGenerator. kustomize quotes them all when one is wrong.
func learnLiterals(kustomization manifest.Document) {
	var k types.Kustomization
	manifest.Unmarshal(kustomization.JSON, &k) // kustomize reports what is wrong with it
	for _, generator := range k.SecretGenerator {
		for _, literal := range generator.LiteralSources {
			_, value, _ := strings.Cut(literal, "=")
			redact.Learn(strings.Trim(value, `"'`))
		}
	}
}

// learnEnv tells redact the values of install.env, which is where a manager gets its credentials for a rehearsal.
func learnEnv(env map[string]string) {
	for name, value := range env {
		if !strings.HasPrefix(name, "RELATED_IMAGE_") { // findings must be able to name an image
			redact.Learn(value)
		}
	}
}
