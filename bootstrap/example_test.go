package bootstrap_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/fake"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/slipway-dev/slipway/bootstrap"
)

func ExampleResourceFromFile() {
	ctx, client := context.Background(), fake.NewSimpleDynamicClient(runtime.NewScheme())
	secrets := corev1.SchemeGroupVersion.WithResource("secrets")

	if _, err := bootstrap.ResourceFromFile[*corev1.Secret](ctx, "bootstrapped-secret", secrets, client, "testdata/secret.yaml", 0); err != nil {
		log.Fatal(err)
	}

	secret, err := client.Resource(secrets).Namespace("test").Get(ctx, "example", metav1.GetOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(secret.GetNamespace(), secret.GetName(), secret.Object["data"])
	// Output: test example map[required:ZGF0YQ==]
}

func ExampleApply() {
	manifests := os.DirFS("config/crd/bases") // or an embed.FS
	results, err := bootstrap.Apply(context.Background(), ctrl.GetConfigOrDie(), manifests, bootstrap.Options{FieldManager: "my-operator", Version: "1.2.0"})
	if err != nil && !errors.Is(err, bootstrap.ErrDowngrade) { // an old replica may restart during a roll-out
		log.Fatal(err)
	}
	for _, r := range results {
		fmt.Println(r)
	}
}

func ExampleWatcher() {
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defaults := &bootstrap.Watcher{Config: mgr.GetConfig(), Path: "/etc/my-operator/defaults.yaml", Options: bootstrap.Options{FieldManager: "my-operator"}}
	if err := errors.Join(mgr.Add(defaults), mgr.AddReadyzCheck("defaults", defaults.Check)); err != nil {
		log.Fatal(err)
	}
	if err := mgr.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
