package container

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-dev/slipway/internal/host/proc"
)

const accountDir = "/var/run/secrets/kubernetes.io/serviceaccount"

// prepare works out how to run the container with its files below Root rather than at /.
func (p *hostProcess) prepare() (err error) {
	root := p.spec.Root
	if err := linkVolumes(p.spec); err != nil {
		return err
	}
	program, err := findProgram(root, p.spec, p.spec.Args[0])
	if err != nil {
		return err
	}
	p.dir, p.args = p.inRoot(p.spec.Dir), []string{program}
	for _, arg := range p.spec.Args[1:] {
		p.args = append(p.args, p.movePath(arg))
	}
	for _, variable := range p.spec.Env {
		p.env = append(p.env, p.movePath(variable))
	}
	kubeconfig := filepath.Join(filepath.Dir(root), "kubeconfig")
	p.env = append(p.env, "KUBECONFIG="+kubeconfig, "TMPDIR="+p.inRoot("/tmp"), "HOME="+p.inRoot(lookup(p.spec.Env, "HOME")))
	// Go's HTTP clients then reach Services, and nothing outside the sandbox. They never proxy loopback.
	p.env = append(p.env, "HTTP_PROXY=http://"+p.host.Gateway, "HTTPS_PROXY=http://"+p.host.Gateway, "NO_PROXY=", "no_proxy=")
	if err := errors.Join(os.MkdirAll(p.dir, 0o755), os.MkdirAll(p.inRoot("/tmp"), 0o755), p.writeKubeconfig(kubeconfig)); err != nil {
		return err
	}

	flags := proc.AskFlags(context.Background(), p.dir, p.env, p.args)
	if p.Adaptation, err = flags.Adapt(p.args[1:], func(int) (int, error) { return proc.FreePort(0) }); err != nil {
		return err
	}
	p.args = append(p.args, p.Args...)
	for _, port := range p.spec.Ports {
		if p.Ports[port] == 0 && port != 0 {
			p.Ports[port], p.fixed = port, append(p.fixed, port)
		}
	}
	return nil
}

func (p *hostProcess) inRoot(name string) string {
	return filepath.Join(p.spec.Root, path.Clean("/"+name))
}

// movePath points an argument or NAME=VALUE at the container's own file, where it names one.
func (p *hostProcess) movePath(word string) string {
	at := strings.Index(word, "=") + 1
	if value := word[at:]; path.IsAbs(value) && value != "/" {
		if _, err := os.Stat(p.inRoot(value)); err == nil || strings.HasPrefix(value, "/tmp/") {
			return word[:at] + p.inRoot(value)
		}
	}
	return word
}

// linkVolumes puts a link where each mount would be. Going through a root keeps an image's own
// links from leading one outside it; for the same reason, a mount inside another is left out.
func linkVolumes(spec Spec) error {
	if err := filepath.WalkDir(spec.Root, func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			err = os.Chmod(name, 0o755)
		}
		return err
	}); err != nil {
		return err
	}
	root, err := os.OpenRoot(spec.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, m := range spec.Mounts {
		if slices.ContainsFunc(spec.Mounts, func(outer Mount) bool { return strings.HasPrefix(m.Target, outer.Target+"/") && outer.Target != "/tmp" }) || m.Target == "/tmp" {
			continue
		}
		target := relative(m.Target)
		if err := errors.Join(root.MkdirAll(path.Dir(target), 0o755), root.RemoveAll(target), root.Symlink(m.Source, target)); err != nil {
			return err
		}
	}
	return nil
}

// writeKubeconfig gives the process its ServiceAccount, which a pod would find at a fixed path.
func (p *hostProcess) writeKubeconfig(file string) error {
	account := p.inRoot(accountDir)
	namespace, _ := os.ReadFile(filepath.Join(account, "namespace")) // a pod may go without a token
	const name = "pod"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + p.host.API, CertificateAuthority: filepath.Join(account, "ca.crt")}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {TokenFile: filepath.Join(account, "token")}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: string(namespace)}},
		CurrentContext: name,
	}, file)
}
