// Package manage installs, upgrades and removes operators in one namespace, through OLM's public API.
// Every wait ends at the first condition that OLM would not get past, with its cause.
package manage

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/deploy"
	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/finding/progress"
	"github.com/slipway-dev/slipway/internal/olm/why"
	"github.com/slipway-dev/slipway/internal/sandbox/node"
)

// Manager works in one namespace, for one command.
type Manager struct {
	*why.Reader
	cluster *deploy.Client
	report  progress.Reporter
	// timeout bounds each wait for OLM.
	timeout time.Duration
}

// New contacts nothing.
func New(cluster *deploy.Client, namespace string, timeout time.Duration, report progress.Reporter) (*Manager, error) {
	reader, err := why.NewReader(cluster.Config, namespace)
	return &Manager{reader, cluster, report, timeout}, err
}

func (m *Manager) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: m.Namespace, Name: name}
}

func refuse(fix, format string, args ...any) error {
	return finding.Reject(finding.Install, finding.Position{}, fmt.Sprintf(format, args...), fix)
}

func (m *Manager) tell(format string, args ...any) {
	m.report.Note(finding.New(finding.Info, finding.Install, format, args...))
}

// needNamespaces passes over what the user may not read.
func (m *Manager) needNamespaces(ctx context.Context, names ...string) error {
	for _, name := range names {
		if err := m.Client.Get(ctx, client.ObjectKey{Name: name}, &corev1.Namespace{}); apierrors.IsNotFound(err) {
			return refuse("kubectl create namespace "+name, "namespace %s does not exist", name)
		} else if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}

// await is a step that fails with the diagnosis if that is Stuck, or still Progressing at the timeout.
func (m *Manager) await(ctx context.Context, title string, judge func(*why.Snapshot) (why.Diagnosis, error)) (d why.Diagnosis, err error) {
	err = m.report.Do(title, func(detail func(string)) error {
		began := time.Now()
		if d, err = m.Await(ctx, m.timeout, detail, func(s *why.Snapshot) (why.Diagnosis, error) {
			d, err := judge(s)
			if d.State == why.Stuck && d.MayBeSlow && time.Since(began) < m.timeout {
				d.State = why.Progressing
			}
			return d, err
		}); err != nil {
			return err
		}
		switch d.State {
		case why.Stuck:
			return finding.Invalid{d.Finding()}
		case why.Progressing:
			state := strings.Join(append([]string{d.Message}, d.Evidence...), "\n")
			return finding.WithFix(fmt.Errorf("gave up after %s: %s", m.timeout, state),
				"OLM goes on meanwhile: pass a longer --timeout, or follow it with `slipway olm why -n %s`", m.Namespace)
		}
		return nil
	})
	return d, err
}

// awaitOperator waits for an answer to a question. mayApprove has it approve a plan that touches no other Subscription's operator.
func (m *Manager) awaitOperator(ctx context.Context, title string, q why.Question, mayApprove bool) (why.Diagnosis, error) {
	var last *why.Snapshot
	d, err := m.await(ctx, title, func(s *why.Snapshot) (why.Diagnosis, error) {
		d := s.Diagnose(q)
		last = s
		if d.State != why.Waiting || !mayApprove {
			return d, nil
		}
		sub := s.Subscription(q.Name)
		plan := s.Plan(sub)
		for _, other := range s.Subscriptions {
			if other.Name != sub.Name && slices.Contains(plan.Spec.ClusterServiceVersionNames, other.Status.CurrentCSV) && other.Status.CurrentCSV != other.Status.InstalledCSV {
				return d, nil
			}
		}
		d.State = why.Progressing
		return d, m.approve(ctx, plan)
	})
	if err == nil && d.State == why.Installed {
		m.noteSimulated(last, q.Name)
	}
	return d, err
}

func (m *Manager) noteSimulated(s *why.Snapshot, name string) {
	sub := s.Subscription(name)
	if sub == nil {
		return
	}
	var images []string
	for _, pod := range s.PodsOf(sub.Status.CurrentCSV) {
		for _, status := range pod.Status.ContainerStatuses {
			if image, ok := strings.CutPrefix(status.ImageID, node.SimulatedPrefix); ok && !slices.Contains(images, image) {
				images = append(images, image)
				m.report.Note(finding.New(finding.Info, finding.Simulated, "%s is simulated: Ready, but no process runs", image).
					WithFix("to run it, build it with `slipway image build`, or hand it in with `slipway image load`"))
			}
		}
	}
}
