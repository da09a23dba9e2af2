package controlplane

import (
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/host/pki"
	"github.com/slipway-dev/slipway/internal/sandbox/network"
)

// Credentials are the keys of one control plane.
type Credentials struct {
	CA *pki.Pair
	// Serving is for everything that listens on the node's address.
	Serving *pki.Pair
	Admin   *pki.Pair
}

// LoadCredentials reads the keys in dir, where Start looks for them. It issues them if there are none.
func LoadCredentials(dir string) (*Credentials, error) {
	c := &Credentials{&pki.Pair{}, &pki.Pair{}, &pki.Pair{}}
	for name, pair := range map[string]*pki.Pair{"ca": c.CA, "serving": c.Serving, "admin": c.Admin} {
		pair.Cert, _ = os.ReadFile(filepath.Join(dir, name+".crt"))
		pair.Key, _ = os.ReadFile(filepath.Join(dir, name+".key"))
		if !pair.Valid() {
			return newCredentials(dir)
		}
	}
	return c, nil
}

func newCredentials(dir string) (*Credentials, error) {
	var c Credentials
	var err error
	if c.CA, err = pki.NewCA("slipway-sandbox"); err != nil {
		return nil, err
	}
	if c.Serving, err = c.CA.Server("kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc."+network.Domain,
		"localhost", "127.0.0.1", network.Private.Node.String(), network.Private.APIService().String()); err != nil {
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
	files := map[string][]byte{}
	for name, pair := range map[string]*pki.Pair{"ca": c.CA, "serving": c.Serving, "admin": c.Admin, "front-proxy": frontProxy, "tokens": tokens} {
		files[filepath.Join(dir, name+".crt")], files[filepath.Join(dir, name+".key")] = pair.Cert, pair.Key
	}
	return &c, atomicfile.WriteAll(files, 0o600)
}

// WriteKubeconfig writes an administrator's kubeconfig for the API server at address.
func (c *Credentials) WriteKubeconfig(path, name, address string) error {
	return c.writeKubeconfig(path, name, address, &clientcmdapi.AuthInfo{ClientCertificateData: c.Admin.Cert, ClientKeyData: c.Admin.Key})
}

func (c *Credentials) writeKubeconfig(path, name, address string, user *clientcmdapi.AuthInfo) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + address, CertificateAuthorityData: c.CA.Cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}
