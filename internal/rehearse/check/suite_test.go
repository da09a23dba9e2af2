package check

import (
	"testing"

	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

func TestOnlyAPermissionThatWasTakenAwayHidesDenials(t *testing.T) {
	for message, kept := range map[string]int{
		`User "op" cannot create resource "roles"`:                1,
		"attempting to grant RBAC permissions not currently held": 3,
	} {
		refused := record.Request{Verb: "create", Code: 403, Message: message}
		op := withoutRevoked(record.Operator{Requests: []record.Request{{Verb: "create", Code: 201}, refused, refused}})
		if len(op.Requests) != kept {
			t.Errorf("%s: %d requests count, want %d", message, len(op.Requests), kept)
		}
	}
}
