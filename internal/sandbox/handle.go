package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/sandbox/controlplane"
	"github.com/slipway-dev/slipway/internal/sandbox/registry"
)

// Isolation is how a sandbox is kept apart from the host.
type Isolation string

const (
	// Auto is Namespaces where the system allows them, and otherwise None.
	Auto       Isolation = "auto"
	Namespaces Isolation = "namespaces"
	// None runs everything as processes of the host.
	None Isolation = "none"
)

// Profile is the kind of cluster that a sandbox stands for. Add-ons give it its meaning.
type Profile string

// The profiles.
const (
	Plain     Profile = "kubernetes"
	OpenShift Profile = "openshift"
)

// nodes is how many a sandbox has by default. OpenShift's pools need workers beside the master.
func (p Profile) nodes() int {
	if p == OpenShift {
		return 3
	}
	return 1
}

const (
	stateFile    = "sandbox.json"
	stateVersion = 1
)

// State is what a sandbox's directory says about it. A named sandbox keeps it across a stop.
type State struct {
	FormatVersion int       `json:"formatVersion"`
	Name          string    `json:"name"`
	Kubernetes    string    `json:"kubernetes"`
	Nodes         int       `json:"nodes"`
	Isolation     Isolation `json:"isolation"`
	// Profile may be absent from the file, and is then Plain.
	Profile Profile `json:"profile"`
	// With names the add-ons that it was asked to have.
	With []string `json:"with,omitempty"`
	// UserIDs is set if it has a range of them. It keeps that choice, since its files' owners depend on it.
	UserIDs bool `json:"userIDs,omitempty"`
	// Online and SimulatesNothing are as it was last started.
	Online           bool `json:"online,omitempty"`
	SimulatesNothing bool `json:"simulatesNothing,omitempty"`
	// Fallback is why Auto gave None.
	Fallback string `json:"fallback,omitempty"`
	// The ports are on the host's loopback.
	APIPort          int    `json:"apiPort"`
	RegistryPort     int    `json:"registryPort"`
	RegistryPassword string `json:"registryPassword"`
	// MergedInto is the kubeconfig of the user's that it was added to, if any.
	MergedInto string `json:"mergedInto,omitempty"`
	// EarlierContexts were that file's current context before it, the latest first. There are several
	// if it took over from another sandbox, which may be deleted before it.
	EarlierContexts []string `json:"earlierContexts,omitempty"`
	// PID is the supervisor's, from which every process of the sandbox descends. It is stale once that has ended.
	PID int `json:"pid"`
}

// Handle reaches a sandbox, whichever process started it. The embedded client pushes images to it.
type Handle struct {
	registry.Client
	State
	Dir string

	config *rest.Config
}

func load(dir string) (*Handle, error) {
	h, path := &Handle{Dir: dir, State: State{Profile: Plain}}, filepath.Join(dir, stateFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &h.State); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	if h.FormatVersion > stateVersion {
		return nil, fmt.Errorf("%s was written by a newer slipway", path)
	}
	return h, nil
}

func (s *Handle) save() error {
	s.FormatVersion = stateVersion
	data, err := json.MarshalIndent(s.State, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(s.Dir, stateFile), append(data, '\n'), 0o600)
}

// connect readies the clients of a sandbox that is up.
func (s *Handle) connect() (err error) {
	s.Client = registry.Client{Address: proc.Address(s.RegistryPort), Password: s.RegistryPassword}
	s.config, err = controlplane.LoadConfig(s.Kubeconfig())
	return err
}

// Config returns an administrator's client configuration.
func (s *Handle) Config() *rest.Config { return rest.CopyConfig(s.config) }

// Kubeconfig is the path of an administrator's kubeconfig.
func (s *Handle) Kubeconfig() string { return filepath.Join(s.Dir, "kubeconfig") }

// ContextPrefix starts the name of a named sandbox's context.
const ContextPrefix = "slipway-"

// Context is the name of the sandbox in a kubeconfig.
func (s State) Context() string {
	if s.Name == "" {
		return "slipway"
	}
	return ContextPrefix + s.Name
}

// Isolated reports whether containers run in namespaces.
func (s State) Isolated() bool { return s.Isolation == Namespaces }

// Limits say what a profile only simulates, and what a sandbox without isolation cannot show.
func (s State) Limits() (limits []finding.Finding) {
	if s.Profile == OpenShift {
		limits = append(limits, finding.New(finding.Info, finding.Simulated,
			"OpenShift is simulated: its APIs, without their schemas, the Machine Config Operator, Routes, the service CA and pod admission; docs/openshift.md says how far"))
	}
	if s.Isolated() {
		return limits
	}
	f := finding.New(finding.Info, finding.Simulated, "the sandbox has no isolation, so the manager is a process of this machine and every other container is simulated").
		WithEvidence("not checked: its user, read-only root and mount paths, leader election, cluster DNS and Service addresses")
	if s.Fallback != "" {
		f = f.WithEvidence("namespaces are not available: "+s.Fallback, f.Evidence).WithFix("docs/sandbox.md says how to allow them")
	}
	return append(limits, f)
}
