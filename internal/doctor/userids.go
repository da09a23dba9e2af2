package doctor

import (
	"errors"

	"github.com/slipway-dev/slipway/internal/host/userns"
)

// checkUserIDs takes why the machine gives no range of them, or nil.
func checkUserIDs(lack error) Check {
	const name = "user-ids"
	if lack == nil {
		return Check{Name: name, Status: OK, Message: "containers run as their own users, and files have their owners"}
	}
	c := Check{Name: name, Status: Limited, Message: lack.Error() + ", so an entry point cannot chown or drop privileges, and a missing fsGroup is not seen"}
	switch {
	case errors.Is(lack, userns.ErrNoHelpers):
		c.Fix = "install the package uidmap (Debian, Ubuntu) or shadow-utils (Fedora)"
	case errors.Is(lack, userns.ErrNoEntry):
		c.Fix = "sudo usermod --add-subuids 1000000-1065535 --add-subgids 1000000-1065535 $USER"
	default:
		c.Fix = "give this container 65,536 IDs, or run slipway outside it"
	}
	return c
}
