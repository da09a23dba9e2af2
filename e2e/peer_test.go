package e2e

import (
	"net"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/slipway-dev/slipway/internal/testenv"
)

var needPeer = testenv.NeedPeer

func execute(t testing.TB, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, env
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// peer runs another project's program, and skips the test if there is none.
func peer(t testing.TB, dir, program string, args ...string) {
	t.Helper()
	needPeer(t, program)
	execute(t, dir, nil, program, args...)
}

// inOwnNetwork reports whether this process has a network with only loopback, in which opm,
// which listens on every address, may run. If not, it runs the test again in one.
func inOwnNetwork(t testing.TB, args ...string) bool {
	if interfaces, _ := net.Interfaces(); !slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
		return true
	}
	needPeer(t, "unshare", "ip")
	cmd := exec.Command("unshare", append([]string{"-rn", "sh", "-c", `ip link set lo up && exec "$@"`, "sh", os.Args[0]}, args...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	must(t, cmd.Run())
	return false
}
