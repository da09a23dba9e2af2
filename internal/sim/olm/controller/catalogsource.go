package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"google.golang.org/grpc/connectivity"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/catalog"
	"github.com/slipway-dev/slipway/internal/catalog/oci"
	"github.com/slipway-dev/slipway/internal/catalog/server"
	"github.com/slipway-dev/slipway/internal/image"
	"github.com/slipway-dev/slipway/internal/kubeapi/podstate"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

func (c *controllers) syncCatalogs(ctx context.Context, namespace string) (again time.Duration, err error) {
	var sources v1alpha1.CatalogSourceList
	if err := c.List(ctx, &sources, client.InNamespace(namespace)); err != nil {
		return 0, err
	}
	c.feeds.keepOnly(namespace, sources.Items)
	for _, source := range sources.Items {
		if source.DeletionTimestamp != nil {
			continue
		}
		before := source.Status.DeepCopy()
		again = sooner(again, c.syncCatalog(ctx, &source))
		if !equality.Semantic.DeepEqual(before, &source.Status) {
			if err := c.putStatus(ctx, &source, source.Status); err != nil {
				return 0, err
			}
		}
	}
	return again, nil
}

func (c *controllers) syncCatalog(ctx context.Context, source *v1alpha1.CatalogSource) (again time.Duration) {
	status := &source.Status
	source.SetError("", nil)
	if reason, err := invalidSource(source.Spec); err != nil {
		source.SetError(reason, err)
		return 0
	}
	service := &v1alpha1.RegistryServiceStatus{Protocol: "grpc", CreatedAt: *now()}
	if status.RegistryServiceStatus != nil {
		service.CreatedAt = status.RegistryServiceStatus.CreatedAt
	}
	if address := source.Spec.Address; source.Spec.Image == "" {
		c.feeds.point(source, address, func(ctx context.Context, f *feed) { c.feeds.follow(ctx, f, address, c.dialCatalog) })
	} else {
		service.ServiceName, service.ServiceNamespace, service.Port = serviceName(source), source.Namespace, strconv.Itoa(server.Port)
		pod, err := c.runCatalog(ctx, source)
		if err != nil {
			source.SetError(v1alpha1.CatalogSourceRegistryServerError, fmt.Errorf("couldn't ensure registry server - %w", err))
			c.disconnect(source, err)
			return retryInterval
		}
		c.connect(source, pod)
		again = untilPoll(source)
	}
	f := c.feeds.of(source)
	status.RegistryServiceStatus = service
	status.GRPCConnectionState = &v1alpha1.GRPCConnectionState{Address: source.Address(), LastObservedState: f.state.String(), LastConnectTime: metav1.NewTime(f.since).Rfc3339Copy()}
	if source.Poll() && source.Spec.UpdateStrategy.ParsingError != "" {
		source.SetError(v1alpha1.CatalogSourceIntervalInvalidError, errors.New(source.Spec.UpdateStrategy.ParsingError))
	} else if f.err != nil {
		status.Message = f.err.Error() // upstream leaves this to the pod's log, which a simulated pod lacks
	}
	return again
}

func invalidSource(spec v1alpha1.CatalogSourceSpec) (v1alpha1.ConditionReason, error) {
	switch legacy := spec.SourceType == v1alpha1.SourceTypeConfigmap || spec.SourceType == v1alpha1.SourceTypeInternal; {
	case legacy && spec.ConfigMap == "":
		return v1alpha1.CatalogSourceSpecInvalidError, fmt.Errorf("sourceType %s needs a configMap", spec.SourceType)
	case legacy:
		return v1alpha1.CatalogSourceConfigMapError, errors.New("the sandbox serves no catalog from a ConfigMap")
	case spec.SourceType != v1alpha1.SourceTypeGrpc:
		return v1alpha1.CatalogSourceSpecInvalidError, fmt.Errorf("unknown sourcetype: %s", spec.SourceType)
	case spec.Image == "" && spec.Address == "":
		return v1alpha1.CatalogSourceSpecInvalidError, errors.New("sourceType grpc needs an image or an address")
	}
	return "", nil
}

func (c *controllers) dialCatalog(ctx context.Context, address string) (net.Conn, error) {
	if dial := c.feeds.builtInAt(address); dial != nil {
		return dial(ctx, address)
	}
	return c.sandbox.Dial(ctx, address)
}

func (c *controllers) disconnect(source *v1alpha1.CatalogSource, cause error) {
	c.feeds.point(source, fmt.Sprint("nothing: ", cause), func(_ context.Context, f *feed) {
		if cause != nil {
			c.feeds.report(f, connectivity.TransientFailure, cause, nil)
		}
	})
}

// connect has the source's feed follow its pod, once that is ready.
func (c *controllers) connect(source *v1alpha1.CatalogSource, pod *corev1.Pod) {
	if !podstate.IsReady(pod) {
		c.disconnect(source, podTrouble(pod))
		return
	}
	config := cmp.Or(source.Spec.GrpcPodConfig, &v1alpha1.GrpcPodConfig{}).DeepCopy()
	c.feeds.point(source, pod.Name, func(ctx context.Context, f *feed) {
		if pod.Annotations[node.SimulatedAnnotation] == "" {
			c.feeds.follow(ctx, f, net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(server.Port)), c.sandbox.Dial)
		} else if tree, err := c.openCatalog(ctx, pod.Spec.Containers[0].Image, config.ExtractContent); err != nil {
			c.feeds.report(f, connectivity.TransientFailure, err, nil)
		} else {
			c.feeds.serve(ctx, f, tree)
		}
	})
}

func (c *controllers) openCatalog(ctx context.Context, ref string, extract *v1alpha1.ExtractContentConfig) (catalog.Tree, error) {
	img, err := c.sandbox.Pull(ctx, ref)
	if err != nil {
		return catalog.Tree{}, err
	}
	if extract == nil {
		return oci.Open(ref, img)
	}
	files, err := image.ReadFiles(img, extract.CatalogDir)
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s has no files in %s", ref, extract.CatalogDir)
	}
	return catalog.Files(files).Tree(ref + extract.CatalogDir), err
}

// podTrouble returns why a pod is not ready, or nil if it is only starting.
func podTrouble(pod *corev1.Pod) error {
	for _, c := range pod.Status.Conditions {
		if c.Reason == corev1.PodReasonUnschedulable {
			return fmt.Errorf("pod %s cannot be scheduled", pod.Name)
		}
	}
	for _, s := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := cmp.Or(s.State.Terminated, s.LastTerminationState.Terminated); ended != nil && (ended.ExitCode != 0 || s.Name == pod.Spec.Containers[0].Name) {
			return fmt.Errorf("pod %s exits with code %d: %s", pod.Name, ended.ExitCode, strings.TrimSpace(ended.Message))
		}
		if waiting := s.State.Waiting; waiting != nil && waiting.Reason != node.Creating && waiting.Reason != node.Initializing {
			return fmt.Errorf("pod %s has %s: %s", pod.Name, waiting.Reason, waiting.Message)
		}
	}
	return nil
}
