package trial

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/manifest"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/install"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/supply"
	"github.com/slipway-dev/slipway/internal/sim/certmanager"
)

// crdDelay is how long a new CRD may take to be served.
const crdDelay = 5 * time.Second

// clear begins a trial: the cluster then has what must be there before the operator, and nothing of an earlier trial.
func (s *Session) clear(ctx context.Context) (err error) {
	var nodes []record.Node
	if s.isPrepared {
		err = s.reset(ctx)
	} else {
		nodes, err = s.prepare(ctx)
	}
	if err != nil {
		return err
	}
	s.cleared, s.sampled = time.Now(), time.Time{}
	w := s.window(record.Prepared)
	w.Nodes = nodes
	return s.add(w)
}

// prepare is for a cluster on which no trial has run. It returns the nodes that it has added.
func (s *Session) prepare(ctx context.Context) ([]record.Node, error) {
	s.isPrepared = true
	for _, namespace := range s.settings.Namespaces() {
		if err := s.ensureNamespace(ctx, namespace); err != nil {
			return nil, err
		}
	}
	if err := s.prepareScraper(ctx); err != nil {
		return nil, fmt.Errorf("creating an account that reads metrics: %w", err)
	}
	if s.Survey {
		if err := s.liftDenials(ctx); err != nil {
			return nil, err
		}
	}
	if err := s.createPrerequisites(ctx); err != nil {
		return nil, err
	}
	if s.cluster.Supplied.Has(supply.CertManager) {
		if err := certmanager.Start(s.lifetime, s.cluster.Config); err != nil {
			return nil, err
		}
	}
	nodes, err := s.addNodes(ctx)
	if err != nil {
		return nil, err
	}
	return nodes, s.recorder.Discover(s.lifetime)
}

func (s *Session) ensureNamespace(ctx context.Context, name string) error {
	err := s.cluster.Create(ctx, s.client, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("creating namespace %s: %w", name, err)
	}
	return nil
}

func (s *Session) prepareScraper(ctx context.Context) error {
	name := s.settings.MetricsReader
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.settings.Namespace, Name: name}}
	role := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Rules:      []rbacv1.PolicyRule{{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}}},
	}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: name}},
	}
	for _, o := range []client.Object{account, role, binding} {
		if err := s.cluster.Create(ctx, s.client, o); err != nil {
			return err
		}
	}
	lifetime := int64((s.Timeout + time.Hour).Seconds())
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: &lifetime}}
	err := s.client.SubResource("token").Create(ctx, account, request)
	s.scraper = record.Scraper{Config: s.cluster.Config, Token: request.Status.Token}
	return err
}

func (s *Session) createPrerequisites(ctx context.Context) error {
	users := s.settings.Prerequisites
	for _, o := range slices.SortedStableFunc(slices.Values(slices.Concat(users, s.StandIns)), install.FoundationsFirst) {
		if err := s.await(ctx, func(check.Input) (string, error) {
			err := client.IgnoreAlreadyExists(s.create(ctx, o.Copy(), s.settings.Namespace))
			if meta.IsNoMatchError(err) && s.waited < crdDelay {
				return "the CRD of " + o.String(), nil
			}
			i := slices.IndexFunc(users, func(other manifest.Object) bool { return other.Unstructured == o.Unstructured })
			if err != nil && i >= 0 && ctx.Err() == nil {
				return "", s.stop(ctx, record.Stop{Reason: record.BadPrerequisite, Index: i, Text: err.Error()})
			}
			return "", err
		}); err != nil {
			return err
		}
	}
	return nil
}

// copyPrerequisites puts the operator's Secrets and ConfigMaps beside the samples too, which may name them.
func (s *Session) copyPrerequisites(ctx context.Context) error {
	for _, o := range s.settings.Prerequisites {
		isData := o.GetAPIVersion() == "v1" && (o.GetKind() == "Secret" || o.GetKind() == "ConfigMap")
		isOperators := o.GetNamespace() == "" || o.GetNamespace() == s.settings.Home
		if !isData || !isOperators {
			continue
		}
		o = o.Copy()
		o.SetNamespace("")
		if err := s.create(ctx, o, s.sampleNamespace()); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("copying prerequisite %s: %w", o, err)
		}
	}
	return nil
}

// create puts an object in the namespace that it names, creating that, or else in fallback.
func (s *Session) create(ctx context.Context, o manifest.Object, fallback string) error {
	isNamespaced, err := s.client.IsObjectNamespaced(o.Unstructured)
	switch {
	case err != nil:
		return err
	case !isNamespaced:
		o.SetNamespace("")
	case o.GetNamespace() == "":
		o.SetNamespace(fallback)
	case o.GetNamespace() == s.settings.Home:
		o.SetNamespace(s.settings.Namespace)
	default:
		if err := s.ensureNamespace(ctx, o.GetNamespace()); err != nil {
			return err
		}
	}
	subjects, _ := o.Object["subjects"].([]any) // of a binding
	for _, subject := range subjects {
		if fields, _ := subject.(map[string]any); fields["namespace"] == s.settings.Home {
			fields["namespace"] = s.settings.Namespace
		}
	}
	o.SetResourceVersion("") // a sample may have been copied out of a cluster
	return s.cluster.Create(ctx, s.client, o.Unstructured)
}

// addNodes gives a sandbox the nodes that samples ask for, as copies of one that it has.
func (s *Session) addNodes(ctx context.Context) (added []record.Node, err error) {
	all := supply.NodesOf(s.Plan)
	if !s.cluster.Sandbox || len(all) == 0 {
		return nil, nil
	}
	var present corev1.NodeList
	if err := s.client.List(ctx, &present); err != nil {
		return nil, err
	}
	model := present.Items[slices.IndexFunc(present.Items, func(n corev1.Node) bool { return n.Status.Capacity != nil })]
	for i, wanted := range all {
		if slices.ContainsFunc(present.Items, func(n corev1.Node) bool {
			return n.Name == wanted.Name || wanted.Name == "" && labels.SelectorFromSet(wanted.Labels).Matches(labels.Set(n.Labels))
		}) {
			continue
		}
		name := cmp.Or(wanted.Name, "selected-"+strconv.Itoa(i))
		node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Clone(model.Labels)}, Status: *model.Status.DeepCopy()}
		delete(node.Labels, "node-role.kubernetes.io/control-plane")
		delete(node.Labels, "node-role.kubernetes.io/master")
		node.Labels[corev1.LabelHostname] = strings.TrimRight(name[:min(len(name), 63)], "-.")
		maps.Copy(node.Labels, wanted.Labels)
		if err := s.client.Create(ctx, &node); err != nil {
			return nil, fmt.Errorf("adding node %s: %w", name, err)
		}
		present.Items = append(present.Items, node)
		added = append(added, record.Node{Name: name, Wanted: i})
	}
	return added, nil
}
