package deploy

import (
	"strings"

	"github.com/slipway-dev/slipway/internal/host/proc"
)

// forDebugger keeps the manager from being ended while it stands at a breakpoint: by its liveness probe, or by the loss of its Lease.
func (m *Manifests) forDebugger() {
	pod := m.deployment.Object["spec"].(map[string]any)["template"].(map[string]any)["spec"].(map[string]any)
	containers, _ := pod["containers"].([]any)
	for _, item := range containers {
		container, _ := item.(map[string]any)
		delete(container, "livenessProbe")
		for _, field := range []string{"command", "args"} {
			words, _ := container[field].([]any)
			for i, word := range words {
				text, _ := word.(string)
				if flag, _, _ := strings.Cut(text, "="); proc.IsElectionFlag(flag) {
					words[i] = flag + "=false"
				}
			}
		}
	}
}
