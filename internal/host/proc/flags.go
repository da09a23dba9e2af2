// Package proc is about the host's processes: their groups, ports, memory and pauses. It also adapts a
// manager, written to have a pod to itself, to run as one.
package proc

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const usageTimeout = 10 * time.Second

// IsElectionFlag reports whether a word, such as --leader-elect, is the flag that turns leader election on.
func IsElectionFlag(word string) bool {
	return strings.HasPrefix(word, "-") && electionFlag.MatchString(strings.TrimLeft(word, "-"))
}

// Flags are a program's flags, with their defaults.
type Flags map[string]string

// AskFlags runs a command with --help, cut off from every cluster, and reads what it prints.
func AskFlags(ctx context.Context, dir string, env, command []string) Flags {
	ctx, cancel := context.WithTimeout(ctx, usageTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], append(slices.Clone(command[1:]), "--help")...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, append(slices.Clone(env), "KUBECONFIG="+os.DevNull, "KUBERNETES_SERVICE_HOST="), time.Second
	cmd.SysProcAttr = Attributes()
	usage, _ := cmd.CombinedOutput() // many programs exit with 2 after their usage
	return parseUsage(string(usage))
}

var (
	flagLine     = regexp.MustCompile(`^ {1,8}(?:-\w, )?--?(\w[\w.-]*)`)
	defaultValue = regexp.MustCompile(`.*\(default (.*)\)\s*$`)
)

// parseUsage reads the flag lists of package flag and of pflag.
func parseUsage(usage string) Flags {
	flags, name := Flags{}, ""
	for line := range strings.Lines(usage) {
		if m := flagLine.FindStringSubmatch(line); m != nil {
			name = m[1]
			flags[name] = ""
		}
		if m := defaultValue.FindStringSubmatch(line); m != nil && name != "" {
			flags[name] = strings.Trim(m[1], `"`)
		}
	}
	return flags
}

// Adaptation is what lets a manager share the host.
type Adaptation struct {
	// Args go after the program's own, and so override them.
	Args []string
	// Ports holds the host's port for each of the pod's that has moved.
	Ports map[int]int
	// Unelected is set when leader election was turned off.
	Unelected bool
}

var (
	addressFlag  = regexp.MustCompile(`addr|bind|listen`)
	localAddress = regexp.MustCompile(`^(?:|0\.0\.0\.0|\[::\]|127\.0\.0\.1|localhost):(\d+)$`)
	portFlag     = regexp.MustCompile(`(webhook|metrics|health|probe).*port$`)
	hostFlag     = regexp.MustCompile(`(webhook|metrics|health|probe).*host$`)
	electionFlag = regexp.MustCompile(`^(enable-)?leader-elect(ion)?$`)
)

// Adapt moves each listener that a flag controls to loopback, on the port that move gives for
// it. It turns leader election off, which cannot find its namespace outside a pod.
func (f Flags) Adapt(args []string, move func(port int) (int, error)) (a Adaptation, err error) {
	a.Ports = map[int]int{}
	for name := range f {
		value := f.Value(args, name)
		port, prefix := 0, ""
		if m := localAddress.FindStringSubmatch(value); m != nil && addressFlag.MatchString(name) {
			port, _ = strconv.Atoi(m[1])
			prefix = Loopback + ":"
		} else if portFlag.MatchString(name) {
			port, _ = strconv.Atoi(value)
		}
		switch {
		case port > 0:
			if a.Ports[port] == 0 {
				if a.Ports[port], err = move(port); err != nil {
					return a, err
				}
			}
			a.Args = append(a.Args, "--"+name+"="+prefix+strconv.Itoa(a.Ports[port]))
		case hostFlag.MatchString(name) && (value == "" || value == "0.0.0.0"):
			a.Args = append(a.Args, "--"+name+"="+Loopback)
		case electionFlag.MatchString(name) && value != "" && value != "false":
			a.Args, a.Unelected = append(a.Args, "--"+name+"=false"), true
		}
	}
	slices.Sort(a.Args)
	return a, nil
}

// Before returns a command with Args ahead of its own flags, which then win.
func (a Adaptation) Before(command []string) []string {
	at := slices.IndexFunc(command, func(word string) bool { return strings.HasPrefix(word, "-") })
	if at < 0 {
		at = len(command)
	}
	return slices.Insert(slices.Clone(command), at, a.Args...)
}

var webhookPort = regexp.MustCompile(`-webhook[\w-]*(?:port|addr|address)[= ](?:\S*:)?(\d+)`)

// WebhookPort returns the port that a command's flags give its webhook server, or 0.
func WebhookPort(command []string) (port int) {
	for _, m := range webhookPort.FindAllStringSubmatch(strings.Join(command, " "), -1) {
		port, _ = strconv.Atoi(m[1])
	}
	return port
}

// Value is what a flag is set to by args, or else by default.
func (f Flags) Value(args []string, name string) string {
	value := f[name]
	for i, arg := range args {
		given, text, inline := strings.Cut(arg, "=")
		switch {
		case given != "-"+name && given != "--"+name:
		case inline:
			value = text
		case i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") && !electionFlag.MatchString(name):
			value = args[i+1]
		default:
			value = "true"
		}
	}
	return value
}
