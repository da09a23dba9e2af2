// Command slipway proves that a Kubernetes operator installs, upgrades and uninstalls under OLM.
package main

import (
	"os"

	"github.com/slipway-dev/slipway/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
