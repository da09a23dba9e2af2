//go:build e2e

// Package e2e tests the operator as its users meet it. `make test-e2e` installs the operator in a sandbox, and runs these tests there.
package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

const samples = "../../config/samples"

// kubectl runs it in a namespace that the operator watches, and returns its output.
func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	namespace := os.Getenv("SLIPWAY_NAMESPACE")
	if namespace == "" {
		t.Fatal("these tests change the cluster that they run in, so run them with `slipway e2e -- go test -tags e2e ./test/e2e/`")
	}
	output, err := exec.Command("kubectl", append([]string{"--namespace", namespace}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

func TestTheManagerIsAvailable(t *testing.T) {
	kubectl(t, "wait", "deployments", "--all", "--for=condition=Available", "--namespace", os.Getenv("SLIPWAY_OPERATOR_NAMESPACE"))
}

func TestTheSamplesComeAndGo(t *testing.T) {
	if _, err := os.Stat(samples); err != nil {
		t.Skip("there are no samples yet")
	}
	kubectl(t, "apply", "--kustomize", samples)

	// TODO(user): Wait for what the operator makes of them, as with
	// kubectl(t, "wait", "deployment/NAME", "--for=create", "--for=condition=Available")

	kubectl(t, "delete", "--kustomize", samples, "--ignore-not-found", "--timeout=1m")
}
