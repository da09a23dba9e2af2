package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"strings"

	"github.com/slipway-dev/slipway/internal/sandbox/kubebin"
)

// toolchain is what `go env` says.
type toolchain struct{ GOVERSION, GOTOOLCHAIN, GOCACHE, GOMODCACHE string }

func checkGo(ctx context.Context) (t toolchain, c Check) {
	oldest := kubebin.GoVersion()
	c = Check{Name: "go", Status: Broken, Fix: "install Go " + strings.TrimPrefix(oldest, "go") + " or later from https://go.dev/dl"}
	cmd := exec.CommandContext(ctx, "go", "env", "-json", "GOVERSION", "GOTOOLCHAIN", "GOCACHE", "GOMODCACHE")
	cmd.Dir = string(os.PathSeparator) // in a module, the go command might download the toolchain that it names
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &t)
	}
	release, _, _ := strings.Cut(t.GOVERSION, " ")
	old := version.IsValid(release) && version.Compare(release, oldest) < 0
	switch failure, failed := errors.AsType[*exec.ExitError](err); {
	case errors.Is(err, exec.ErrNotFound):
		c.Message = "the go command is not on the PATH"
	case failed:
		c.Message = "`go env` fails: " + strings.TrimSpace(string(failure.Stderr))
	case err != nil:
		c.Message = "`go env` fails: " + err.Error()
	case old && strings.HasSuffix(t.GOTOOLCHAIN, "auto"):
		c.Status, c.Message = Limited, fmt.Sprintf("%s is older than %s, so it has to download a newer toolchain", release, oldest)
	case old:
		c.Message = fmt.Sprintf("%s is older than %s", release, oldest)
	case t.GOCACHE == "off" || t.GOCACHE == "":
		c.Message, c.Fix = "Go has no build cache, and cannot build without one", "set GOCACHE to a directory"
	default:
		c = Check{Name: c.Name, Status: OK, Message: release}
	}
	return t, c
}
