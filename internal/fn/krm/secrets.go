package krm

import "github.com/slipway-dev/slipway/internal/finding/redact"

// learnSecrets tells redact the values of the Secrets among items, which a function may quote in what it says.
func learnSecrets(items []Item) {
	for _, item := range items {
		if item.GetKind() != "Secret" {
			continue
		}
		if document, err := JSON(item.YNode()); err == nil {
			redact.Learn(redact.SecretValues(document)...)
		}
	}
}
