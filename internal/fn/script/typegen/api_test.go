package typegen

import (
	"flag"
	"testing"

	"github.com/slipway-dev/slipway/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the API module")

//go:generate go test -run TestAPIIsCurrent -update .

func TestAPIIsCurrent(t *testing.T) {
	testenv.Generated(t, *update, "../modules/kubernetes/api.ts", apiModule())
}
