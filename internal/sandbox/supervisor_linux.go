package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-dev/slipway/internal/sandbox/container"
	"github.com/slipway-dev/slipway/internal/sandbox/controlplane"
	"github.com/slipway-dev/slipway/internal/sandbox/network"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
	"github.com/slipway-dev/slipway/internal/sandbox/registry"
	"github.com/slipway-dev/slipway/internal/workdir"
)

const (
	startTimeout = 3 * time.Minute
	// insideRegistry is the registry's address for the node and the add-ons. Pods cannot reach it.
	insideRegistry = "127.0.0.1:5000"
	namespaceHint  = "the sandbox needs unprivileged user namespaces; docs/sandbox.md says how to allow them"
)

// Main does the work of a supervisor or a container's first process, if this process was
// started as one, and returns its exit code. Otherwise it returns false at once.
func Main(addOns ...AddOn) (code int, ok bool) {
	switch os.Args[0] {
	case container.InitName:
		return container.Init(), true
	case supervisorName:
		return supervise(addOns), true
	}
	return 0, false
}

func startIsolated(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid:      true, // Ctrl-C is for the command, which then stops the sandbox
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("creating namespaces: %w (%s)", err, namespaceHint)
	}
	return nil
}

func supervise(addOns []AddOn) int {
	orders, reports := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var s settings
	// The clean-up below signals every process in sight, which is only right for the first of a namespace.
	if os.Getpid() != 1 || orders.Decode(&s) != nil {
		return 1
	}
	syscall.CloseOnExec(lockFD)
	syscall.Umask(0o022)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a kept sandbox has no one to report to

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	ctx, end := context.WithCancelCause(ctx)
	go func() {
		var next settings
		if orders.Decode(&next) != nil || !next.Keep {
			end(errors.New("its owner is gone"))
		}
	}()

	slow := time.AfterFunc(startTimeout, func() { end(fmt.Errorf("it was not ready after %s", startTimeout)) })
	if err := boot(ctx, s, addOns, end); err != nil {
		end(err)
	} else if slow.Stop() {
		_ = reports.Encode(status{})
	}
	<-ctx.Done()
	_ = reports.Encode(status{Error: context.Cause(ctx).Error()})

	_ = syscall.Kill(-1, syscall.SIGKILL)
	// Goroutines and dying processes may write a last file while the directory goes.
	for range 20 {
		if workdir.RemoveAll(s.Dir) == nil {
			return 0
		}
		time.Sleep(50 * time.Millisecond)
	}
	return 1
}

func boot(ctx context.Context, s settings, addOns []AddOn, died func(error)) error {
	if err := mountProc(); err != nil {
		return fmt.Errorf("mounting /proc: %w (%s)", err, namespaceHint)
	}
	bridge, err := network.NewBridge()
	if err != nil {
		return err
	}
	credentials, err := controlplane.NewCredentials(s.Dir)
	if err != nil {
		return err
	}
	if err := serveHost(s, credentials); err != nil {
		return err
	}
	cfg, err := controlplane.Plane{Program: s.Kube, Dir: s.Dir, Died: died}.Start(ctx)
	if err != nil {
		return err
	}
	slog.Info("the API server is ready")

	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return err
	}
	images := registry.Client{Address: insideRegistry, Password: s.RegistryPassword}
	var parts errgroup.Group
	for _, start := range addOns {
		parts.Go(func() error { return start(ctx, cfg, images, died) })
	}
	parts.Go(func() error {
		factory := informers.NewSharedInformerFactory(client, 0)
		proxy, err := network.NewProxy(factory)
		if err != nil {
			return err
		}
		if err := proxy.ListenDNS(); err != nil {
			return fmt.Errorf("serving DNS: %w", err)
		}
		go proxy.Run(ctx)
		return node.Start(ctx, node.Options{
			Client: client, Informers: factory, Bridge: bridge, Images: images,
			Credentials: credentials, Dir: filepath.Join(s.Dir, "node"),
		})
	})
	parts.Go(func() error {
		// The controller manager has no health port here; its first piece of work shows that it runs.
		return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			_, err := client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
			return err == nil, nil
		})
	})
	return parts.Wait()
}

// mountProc gives the new PID namespace its own view, without which it cannot map its children's users.
func mountProc() error {
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		return err
	}
	return syscall.Mount("proc", "/proc", "proc", syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC, "")
}

// serveHost answers on the two sockets that belong to the host's loopback.
func serveHost(s settings, credentials *controlplane.Credentials) error {
	api, err := inheritedListener(apiListenerFD)
	if err != nil {
		return err
	}
	go network.Forward(api, func() (net.Conn, error) { return net.Dial("tcp", controlplane.Address) })

	outside, err := inheritedListener(registryListenerFD)
	if err != nil {
		return err
	}
	inside, err := net.Listen("tcp", insideRegistry)
	if err != nil {
		return err
	}
	blobs := filepath.Join(s.Dir, "registry")
	if err := os.Mkdir(blobs, 0o700); err != nil {
		return err
	}
	server := &http.Server{Handler: registry.Handler(blobs, s.RegistryPassword), ReadHeaderTimeout: time.Minute}
	for _, l := range []net.Listener{outside, inside} {
		go func() { _ = server.Serve(l) }()
	}
	return credentials.WriteKubeconfig(filepath.Join(s.Dir, kubeconfigFile), api.Addr().String())
}

func inheritedListener(fd uintptr) (net.Listener, error) {
	file := os.NewFile(fd, "listener")
	defer file.Close()
	return net.FileListener(file)
}
