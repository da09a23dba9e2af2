package codegen

import (
	"encoding/json"
	"os"
	"runtime"
	"runtime/debug"

	"golang.org/x/tools/go/packages"
)

const driverVariable = "SLIPWAY_PACKAGES_DRIVER"

// canDrive is set in a program that calls Main.
var canDrive bool

// Main lists packages for go/packages, if this process was started as its driver.
//
// controller-tools asks which files get compiled, and to answer that the go command hashes
// every file of every dependency. Without cgo they are simply the Go files.
func Main() (code int, ok bool) {
	if canDrive = true; os.Getenv(driverVariable) == "" {
		return 0, false
	}
	debug.SetGCPercent(-1)
	var request packages.DriverRequest
	if json.NewDecoder(os.Stdin).Decode(&request) != nil {
		return 1, true
	}
	last := newListing(request, os.Args[1:])
	if answer, ok := last.recall(); ok {
		if _, err := os.Stdout.Write(answer); err != nil {
			return 1, true
		}
		return 0, true
	}
	roots, err := packages.Load(&packages.Config{
		Mode:       packages.NeedName | packages.NeedFiles | packages.NeedImports | packages.NeedDeps,
		BuildFlags: request.BuildFlags, Env: append(request.Env, "GOPACKAGESDRIVER=off"),
	}, os.Args[1:]...)
	// On a failure the caller asks the go command itself, and so gets its message.
	response := packages.DriverResponse{NotHandled: err != nil, Compiler: "gc", Arch: runtime.GOARCH}
	for _, root := range roots {
		response.Roots = append(response.Roots, root.ID)
	}
	packages.Visit(roots, nil, func(pkg *packages.Package) {
		if response.Packages = append(response.Packages, pkg); pkg.PkgPath != "unsafe" {
			pkg.CompiledGoFiles = pkg.GoFiles
		}
	})
	if last.remember(response); json.NewEncoder(os.Stdout).Encode(response) != nil {
		return 1, true
	}
	return 0, true
}

func withDriver(env []string) []string {
	if self, err := os.Executable(); err == nil && canDrive {
		return append(env, "GOPACKAGESDRIVER="+self, driverVariable+"=1")
	}
	return env
}
