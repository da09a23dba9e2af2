package bootstrap_test

import (
	"context"
	"fmt"
	"io/fs"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/bootstrap"
)

type installer func(context.Context, *rest.Config, fs.ReadDirFS, string) error

// sequential reads and writes each CRD in turn, and then polls all of discovery every 200 ms.
func sequential(ctx context.Context, config *rest.Config, fsys fs.ReadDirFS, _ string) error {
	client, wanted := clientset.NewForConfigOrDie(config), sets.New[string]()
	crds := client.ApiextensionsV1().CustomResourceDefinitions()
	names, _ := fs.Glob(fsys, "*")
	for _, name := range names {
		var next apiextensionsv1.CustomResourceDefinition
		data, _ := fs.ReadFile(fsys, name)
		if err := yaml.Unmarshal(data, &next); err != nil {
			return err
		}
		live, err := crds.Get(ctx, next.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			_, err = crds.Create(ctx, &next, metav1.CreateOptions{})
		} else if err == nil {
			next.ResourceVersion = live.ResourceVersion
			_, err = crds.Update(ctx, &next, metav1.UpdateOptions{})
		}
		if err != nil {
			return err
		}
		wanted.Insert(next.Spec.Group + "/v1/" + next.Spec.Names.Plural)
	}
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(context.Context) (bool, error) {
		_, lists, _ := clientset.NewForConfigOrDie(config).Discovery().ServerGroupsAndResources()
		for _, list := range lists {
			for _, r := range list.APIResources {
				wanted.Delete(list.GroupVersion + "/" + r.Name)
			}
		}
		return wanted.Len() == 0, nil
	})
}

// BenchmarkCRDs installs 50 beside the algorithm of authzed's package, with client-go's default rate limit and with none.
func BenchmarkCRDs(b *testing.B) {
	for _, qps := range []float32{0, -1} {
		b.Run(map[float32]string{0: "default-config", -1: "no-rate-limit"}[qps], func(b *testing.B) {
			seconds := map[string]float64{}
			for b.Loop() {
				for name, install := range map[string]installer{"bootstrap": bootstrap.CRDs, "sequential": sequential} {
					f := start(b)
					f.config.QPS = qps
					fsys := f.files(oneToAFile(manyCRDs(50)))
					for _, round := range []string{"", "-again"} {
						f.writes.Store(0)
						began := time.Now()
						must(b, install(b.Context(), f.config, fsys, "."))
						seconds[name+round+"-s"] += time.Since(began).Seconds()
						time.Sleep(time.Second) // for the API server to finish its own work
					}
					seconds[name+"-again-writes"] += float64(f.writes.Load())
					for _, definition := range manyCRDs(50) {
						must(b, f.client.Delete(b.Context(), f.object(definition)))
					}
					for _, definition := range manyCRDs(50) {
						f.await("absent", definition)
					}
					time.Sleep(time.Second)
				}
			}
			b.ReportMetric(0, "ns/op")
			for name, total := range seconds {
				b.ReportMetric(total/float64(b.N), name)
			}
			b.ReportMetric(seconds["sequential-s"]/seconds["bootstrap-s"], "times-as-fast")
		})
	}
}

func oneToAFile(documents []string) (archive string) {
	for i, document := range documents {
		archive += fmt.Sprintf("-- crd-%02d.yaml --\n%s", i, document)
	}
	return archive
}
