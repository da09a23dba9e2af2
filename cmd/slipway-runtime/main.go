// Command slipway-runtime is the program inside a catalog's or a function's image.
package main

import (
	"os"

	"github.com/slipway-dev/slipway/internal/image/runtimemain"
)

func main() { os.Exit(runtimemain.Main()) }
