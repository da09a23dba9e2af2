package e2e

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/internal/sandbox"
)

// listeners returns the TCP addresses on which the processes listen in this network namespace, as /proc writes them.
func listeners(t *testing.T, processes map[int]string) (addresses []string) {
	var sockets []string
	for pid := range processes {
		files, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/fd/*")
		for _, file := range files {
			target, _ := os.Readlink(file)
			sockets = append(sockets, target)
		}
	}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		data, _ := os.ReadFile(table)
		for line := range strings.Lines(string(data)) {
			if f := strings.Fields(line); f[3] == "0A" && slices.Contains(sockets, "socket:["+f[9]+"]") {
				addresses = append(addresses, f[1])
			}
		}
	}
	if len(addresses) < 2 {
		t.Fatalf("the API server and the registry are not among %v", addresses)
	}
	return addresses
}

// What another user of the machine has is loopback, the command lines, and the files that modes allow.
func TestAnotherUserGetsNothingFromASandbox(t *testing.T) {
	t.Parallel()
	for _, isolation := range []string{"namespaces", "none"} {
		t.Run(isolation, func(t *testing.T) {
			t.Parallel()
			u := newUser(t, t.TempDir())
			for _, dir := range []string{u.cache, filepath.Dir(u.cache)} { // as when SLIPWAY_CACHE names a shared directory
				must(t, os.Chmod(dir, 0o755))
			}
			u.run(0, "cluster up --isolation "+isolation)
			dir := filepath.Join(u.cache, "clusters", "default")
			var state sandbox.State
			data, err := os.ReadFile(filepath.Join(dir, "sandbox.json"))
			must(t, err)
			must(t, json.Unmarshal(data, &state))
			processes := family(state.PID)

			for _, command := range processes {
				if strings.Contains(command, state.RegistryPassword) {
					t.Errorf("a command line has the password: %s", command)
				}
			}
			for _, address := range listeners(t, processes) {
				port, isLoopback := strings.CutPrefix(address, "0100007F:")
				if !isLoopback {
					t.Fatalf("it listens on %s", address)
				}
				number, _ := strconv.ParseUint(port, 16, 16)
				wantRefused(t, "127.0.0.1:"+strconv.Itoa(int(number)))
			}
			if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
				t.Errorf("the directory with the keys and etcd's socket is %v (%v)", info.Mode(), err)
			}
			if os.Getuid() == 0 { // and so can be someone else
				for _, below := range []string{dir, "/proc/" + strconv.Itoa(state.PID) + "/cwd"} {
					cmd := exec.Command("/bin/sh", "-c", `cd "$1"; test -r tokens.key || test -w etcd.sock:0 || cat "$1/kubeconfig"`, "sh", below)
					cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
					if output, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(output), "Permission denied") {
						t.Errorf("nobody in %s: %v\n%s", below, err, output)
					}
				}
			}
		})
	}
}

// wantRefused asks, with no credentials, for what each of a sandbox's servers holds.
func wantRefused(t *testing.T, address string) {
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	for _, scheme := range []string{"http://", "https://"} {
		for _, path := range []string{"/api/v1/secrets", "/v2/_catalog", "/containerLogs/olm/pod/container", "/metrics", "/apis/packages.operators.coreos.com/v1/packagemanifests"} {
			answer, err := client.Get(scheme + address + path)
			if err != nil {
				continue // at the handshake
			}
			body, _ := io.ReadAll(answer.Body)
			answer.Body.Close()
			if !regexp.MustCompile(`^(400|401|403|502) `).MatchString(answer.Status) {
				t.Errorf("%s%s%s: %s\n%.300s", scheme, address, path, answer.Status, body)
			}
		}
	}
}
