// Package hostrun runs a project's manager on this machine, against a cluster.
package hostrun

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/host/atomicfile"
	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/host/workdir"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/project/build"
)

const (
	stopGrace = 30 * time.Second
	// defaultWebhookPort is controller-runtime's.
	defaultWebhookPort = 9443
)

// Options say what to run.
type Options struct {
	Project *project.Project
	Client  *deploy.Client
	// Args are the manager's.
	Args []string
	// Debug compiles it for a debugger, and says how to attach one.
	Debug          bool
	Stdout, Stderr io.Writer
	Report         progress.Reporter
}

// Run compiles the manager, applies its CRDs, and runs it with the user's credentials until it
// exits or ctx ends. It returns the manager's exit code.
func Run(ctx context.Context, o Options) (code int, err error) {
	m, err := deploy.Load(ctx, o.Project)
	if err != nil {
		return 0, err
	}
	lock, err := claim(ctx, o.Client, m)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	dir, err := workdir.New(ctx, "run")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, dir.Remove()) }()
	program, kubeconfig := filepath.Join(dir.Path, "manager"), filepath.Join(dir.Path, "kubeconfig")
	if err := o.Report.Do("Compiling the manager", func(func(string)) error { return o.compile(ctx, m, program) }); err != nil {
		return 0, err
	}
	if err := o.Client.WriteKubeconfig(kubeconfig); err != nil {
		return 0, err
	}

	// Later values win, so the user's own variables replace the Deployment's.
	env := slices.Concat(m.Env(), os.Environ(), []string{"KUBECONFIG=" + kubeconfig, "TMPDIR=" + dir.Path})
	args := append([]string{program}, o.Args...)
	adapted, err := proc.AskFlags(ctx, o.Project.Dir, env, args).Adapt(nil, proc.FreePort)
	if err != nil {
		return 0, err
	}
	args = adapted.Before(args)

	var webhooks *deploy.HostWebhooks
	if m.HasWebhooks() && o.Client.Sandbox == nil {
		env = append([]string{"ENABLE_WEBHOOKS=false"}, env...)
		o.Report.Note(finding.New(finding.Warning, finding.Webhook, "webhooks are off, because only a sandbox can reach this machine").WithFix("use `slipway deploy`, or a sandbox"))
	}
	if err := o.Report.Do("Applying the CRDs", func(func(string)) (err error) {
		webhooks, err = o.install(ctx, m, cmp.Or(proc.WebhookPort(args), defaultWebhookPort))
		return err
	}); err != nil {
		return 0, err
	}
	if webhooks != nil {
		defer func() {
			err = errors.Join(err, webhooks.Close())
			if m.HasConversion() {
				o.Report.Note(finding.New(finding.Info, finding.Webhook, "objects that need converting cannot be read or written until the manager runs again"))
			}
		}()
		certs := filepath.Join(dir.Path, "k8s-webhook-server", "serving-certs") // below TMPDIR, where controller-runtime looks
		if err := atomicfile.WriteAll(map[string][]byte{certs + "/tls.crt": webhooks.Serving.Cert, certs + "/tls.key": webhooks.Serving.Key}, 0o600); err != nil {
			return 0, err
		}
	}
	return o.execute(ctx, args, env)
}

// claim makes sure that no other copy of the manager runs against the cluster, until the lock is closed.
func claim(ctx context.Context, client *deploy.Client, m *deploy.Manifests) (*os.File, error) {
	if client.IsDeployed(ctx, m) {
		return nil, finding.WithFix(fmt.Errorf("the manager already runs in %s, and two would fight", client.Cluster),
			"run `slipway undeploy`, or scale Deployment %s to 0", m.Deployment.Name)
	}
	locks, err := workdir.Cache("locks", fmt.Sprintf("run-%x", sha256.Sum256([]byte(client.Config.Host+m.Deployment.Name))))
	if err != nil {
		return nil, err
	}
	if workdir.InUse(locks) {
		running := fmt.Errorf("another `slipway run` has this manager running against %s", client.Cluster)
		return nil, finding.WithFix(running, "stop that one first")
	}
	return workdir.Lock(ctx, locks, nil)
}

// install applies what the manager needs in the cluster. It returns nil unless webhooks now lead to this machine.
func (o Options) install(ctx context.Context, m *deploy.Manifests, webhookPort int) (*deploy.HostWebhooks, error) {
	if m.Watched() != "" {
		if _, err := o.Client.Apply(ctx, manifest.OfKind(m.Objects, "Namespace"), false); err != nil {
			return nil, err
		}
		o.Report.Note(finding.New(finding.Info, finding.Project, "the manager watches namespace %s, unless you have set WATCH_NAMESPACE", m.Watched()))
	}
	if !m.HasWebhooks() || o.Client.Sandbox == nil || os.Getenv("ENABLE_WEBHOOKS") == "false" {
		_, err := o.Client.Apply(ctx, m.CRDs(), false)
		return nil, err
	}
	return o.Client.WebhooksOnHost(ctx, m, proc.Address(webhookPort))
}

// execute gives the code 0 to a manager that was told to stop.
func (o Options) execute(ctx context.Context, args, env []string) (int, error) {
	group, err := proc.NewGroup()
	if err != nil {
		return 0, err
	}
	defer group.Close()
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = o.Project.Dir, env, o.Stdout, o.Stderr, stopGrace
	group.Add(cmd, syscall.SIGTERM) // one signal: controller-runtime takes a second as an order to quit at once
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	if o.Debug {
		fmt.Fprintln(o.Stderr, "To debug the manager: dlv attach", cmd.Process.Pid)
	}
	_ = cmd.Wait() // its state says how it ended
	if ctx.Err() != nil {
		return 0, nil
	}
	return proc.ExitCode(cmd.ProcessState), nil
}

func (o Options) compile(ctx context.Context, m *deploy.Manifests, out string) error {
	w, err := build.OpenWorking(o.Project, m.Manager.Command)
	if err != nil {
		return err
	}
	builder := image.Builder{Scratch: filepath.Dir(out), Platform: image.Host(), Debug: o.Debug}
	return builder.Compile(ctx, w.Manager.OnHost(), w.Manager.Binaries[0], out)
}
