package why

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/olm"
)

const (
	requestTimeout = time.Minute
	// confirmation is how long a fault must be seen. A snapshot's lists are not of one instant.
	confirmation = time.Second
)

// errNoOLM means that the cluster does not serve OLM's API.
var errNoOLM = finding.WithFix(errors.New("the cluster has no OLM"), "install it with `slipway olm install`")

// Reader looks at one namespace, and changes nothing.
type Reader struct {
	Client    client.Client
	Namespace string

	typed kubernetes.Interface
	// serverTime is from the last response, since this machine's clock may differ from the cluster's.
	serverTime atomic.Int64
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// NewReader contacts nothing.
func NewReader(config *rest.Config, namespace string) (r *Reader, err error) {
	r, config = &Reader{Namespace: namespace}, rest.CopyConfig(config)
	config.Timeout = requestTimeout
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(request)
			if err == nil {
				date, _ := http.ParseTime(response.Header.Get("Date"))
				r.serverTime.Store(cmp.Or(date, time.Now()).Unix())
			}
			return response, err
		})
	})
	if r.Client, err = client.New(config, client.Options{Scheme: olm.Scheme()}); err != nil {
		return nil, err
	}
	r.typed, err = kubernetes.NewForConfig(config)
	return r, err
}

// Snapshot reads the namespace. Beyond it, it does without what the user may not read.
func (r *Reader) Snapshot(ctx context.Context) (*Snapshot, error) {
	var (
		subscriptions v1alpha1.SubscriptionList
		plans         v1alpha1.InstallPlanList
		csvs          v1alpha1.ClusterServiceVersionList
		groups        operatorsv1.OperatorGroupList
		deployments   appsv1.DeploymentList
		sets          appsv1.ReplicaSetList
	)
	// In the order of their making, so that whatever one names is in a later list.
	for _, list := range []client.ObjectList{&subscriptions, &plans, &csvs, &groups, &deployments, &sets} {
		if err := r.Client.List(ctx, list, client.InNamespace(r.Namespace)); meta.IsNoMatchError(err) {
			return nil, errNoOLM
		} else if err != nil {
			return nil, fmt.Errorf("reading namespace %s: %w", r.Namespace, err)
		}
	}
	s := &Snapshot{
		Namespace: r.Namespace, Plans: plans.Items, CSVs: csvs.Items, Groups: groups.Items, Deployments: deployments.Items, ReplicaSets: sets.Items,
		Subscriptions: slices.DeleteFunc(subscriptions.Items, func(sub v1alpha1.Subscription) bool { return sub.Spec == nil }),
	}
	err := r.addCatalogs(ctx, s, r.Namespace)
	if err != nil {
		return nil, fmt.Errorf("reading namespace %s: %w", r.Namespace, err)
	}
	if s.OLM, err = olm.FindInstallation(ctx, r.Client); err == nil && s.OLM.CatalogNamespace != r.Namespace {
		err = r.addCatalogs(ctx, s, s.OLM.CatalogNamespace)
	}
	if s.GlobalsHidden = apierrors.IsForbidden(err); err != nil && !s.GlobalsHidden {
		return nil, err
	}
	r.addOffers(ctx, s)
	s.Now = time.Unix(r.serverTime.Load(), 0)
	return s, nil
}

func (r *Reader) addCatalogs(ctx context.Context, s *Snapshot, namespace string) error {
	var (
		catalogs v1alpha1.CatalogSourceList
		pods     corev1.PodList
		warnings corev1.EventList
	)
	in := client.InNamespace(namespace)
	err := cmp.Or(r.Client.List(ctx, &catalogs, in), r.Client.List(ctx, &pods, in), r.Client.List(ctx, &warnings, in, client.MatchingFields{"type": "Warning", "involvedObject.kind": "Pod"}))
	s.Catalogs, s.Pods, s.Warnings = append(s.Catalogs, catalogs.Items...), append(s.Pods, pods.Items...), append(s.Warnings, warnings.Items...)
	return err
}

// addOffers lists all packages, which can be megabytes, only where a dependency may be missing.
func (r *Reader) addOffers(ctx context.Context, s *Snapshot) {
	for i := range s.Subscriptions {
		sub := &s.Subscriptions[i]
		offers, err := olm.Offers(ctx, r.Client, r.Namespace, sub.Spec.Package)
		s.Offers, s.OffersHidden = append(s.Offers, offers...), s.OffersHidden || err != nil
		in := &inquiry{Snapshot: s, sub: sub}
		_, hasFailed := in.condition(v1alpha1.SubscriptionResolutionFailed)
		if head := in.head().Head; hasFailed || head != "" && sub.Status.State == v1alpha1.SubscriptionStateAtLatest && head != sub.Status.CurrentCSV {
			s.Offers, err = olm.Offers(ctx, r.Client, r.Namespace, "")
			s.OffersHidden = err != nil
			return
		}
	}
}

// Explain diagnoses one operator as it is now, or with no name each of the namespace. It looks twice at what seems stuck.
func (r *Reader) Explain(ctx context.Context, name string) ([]Diagnosis, error) {
	names, all := []string{name}, []Diagnosis{}
	if name == "" {
		s, err := r.Snapshot(ctx)
		if err != nil {
			return nil, err
		}
		names = s.Names()
	}
	for _, name := range names {
		d, err := r.Await(ctx, 0, func(string) {}, func(s *Snapshot) (Diagnosis, error) { return s.Diagnose(Question{Name: name}), nil })
		if err != nil {
			return nil, err
		}
		all = append(all, d)
	}
	return all, nil
}

// Await judges snapshots until one is not Progressing, or the time is up. It adds the log of a container that is at fault.
func (r *Reader) Await(ctx context.Context, timeout time.Duration, detail func(string), judge func(*Snapshot) (Diagnosis, error)) (d Diagnosis, err error) {
	var seen Cause
	var since time.Time
	for began := time.Now(); ; {
		s, err := r.Snapshot(ctx)
		if err == nil {
			d, err = judge(s)
		}
		if err = cmp.Or(context.Cause(ctx), err); err != nil {
			return d, err
		}
		if d.State != Stuck {
			seen = ""
		} else if d.Cause != seen {
			seen, since = d.Cause, time.Now()
		}
		isLate := time.Since(began) >= timeout
		if d.State == Installed || d.State == Waiting || d.State == Progressing && isLate || d.State == Stuck && time.Since(since) >= confirmation || time.Since(began) > timeout+while {
			if log := d.trouble.Tail(ctx, r.typed, d.podNamespace); log != "" {
				d.Evidence = append(d.Evidence, log)
			}
			// Tail has learnt the Secrets, which a container's termination message may quote too.
			d.Message = redact.Text(d.Message)
			for i, line := range d.Evidence {
				d.Evidence[i] = redact.Text(line)
			}
			return d, nil
		}
		detail(d.Message)
		select {
		case <-ctx.Done():
		case <-time.After(min(100*time.Millisecond+time.Since(began)/20, time.Second)):
		}
	}
}
