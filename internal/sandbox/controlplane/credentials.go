package controlplane

import (
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-dev/slipway/internal/pki"
	"github.com/slipway-dev/slipway/internal/sandbox/network"
)

// Credentials are the keys of one control plane.
type Credentials struct {
	CA *pki.Pair
	// Serving is for everything that listens on the node's address.
	Serving *pki.Pair
	Admin   *pki.Pair
}

// NewCredentials issues the keys and writes the files that Start reads to dir.
func NewCredentials(dir string) (*Credentials, error) {
	var c Credentials
	var err error
	if c.CA, err = pki.NewCA("slipway-sandbox"); err != nil {
		return nil, err
	}
	if c.Serving, err = c.CA.Server("kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc."+network.Domain,
		"localhost", "127.0.0.1", network.NodeIP.String(), network.APIServiceIP.String()); err != nil {
		return nil, err
	}
	if c.Admin, err = c.CA.Client("slipway", "system:masters"); err != nil {
		return nil, err
	}
	// The front proxy's certificate is its own authority, and the token signer needs only a key.
	frontProxy, err := pki.NewCA("front-proxy")
	if err != nil {
		return nil, err
	}
	tokens, err := pki.NewCA("service-accounts")
	if err != nil {
		return nil, err
	}
	for name, data := range map[string][]byte{
		"ca.crt": c.CA.Cert, "ca.key": c.CA.Key, "serving.crt": c.Serving.Cert, "serving.key": c.Serving.Key,
		"admin.crt": c.Admin.Cert, "admin.key": c.Admin.Key,
		"front-proxy.crt": frontProxy.Cert, "front-proxy.key": frontProxy.Key, "tokens.key": tokens.Key,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return nil, err
		}
	}
	return &c, c.WriteKubeconfig(filepath.Join(dir, kubeconfigFile), Address)
}

// WriteKubeconfig writes an administrator's kubeconfig for the API server at address.
func (c *Credentials) WriteKubeconfig(path, address string) error {
	const name = "slipway"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + address, CertificateAuthorityData: c.CA.Cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: c.Admin.Cert, ClientKeyData: c.Admin.Key}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}
