package store

import (
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/slipway-dev/slipway/internal/finding"
)

// Remote reaches the registries that the user names, with the logins of Docker and Podman.
type Remote struct {
	// Logins are tried first, by registry.
	Logins map[string]authn.Basic
	// IsAnonymous uses none of the user's logins. Logins still count: those are of sandboxes, whose pods need no pull secret.
	IsAnonymous bool
	// Pull asks the registry even for an image that the store has.
	Pull bool
	// UseHTTP allows a registry with no TLS, as those on loopback and private addresses always are.
	UseHTTP       bool
	SkipTLSVerify bool
	// Only, unless nil, lists the registries beyond loopback that may be asked.
	Only []string
	// Timeout, if set, shortens how long a registry may stay silent.
	Timeout time.Duration
	// Note, if set, is told when a copy on this machine answers for a tag. It may be called from several goroutines.
	Note func(...finding.Finding)
}

func (r Remote) note(f finding.Finding) {
	if r.Note != nil {
		r.Note(f)
	}
}

// dockerIO is Docker Hub to containerd and Podman. The library calls it index.docker.io.
const dockerIO = "docker.io"

// withDockerIO spells a full name as containerd and Podman do.
func withDockerIO(fullName string) string {
	if rest, ok := strings.CutPrefix(fullName, name.DefaultRegistry+"/"); ok {
		return dockerIO + "/" + rest
	}
	return fullName
}
