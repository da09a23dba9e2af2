package trial

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/project"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

const (
	// commandTimeout bounds one run of an assertion's command.
	commandTimeout = 5 * time.Minute
	outputLines    = 10
)

// prime runs the assertions that are meant for the earlier release, and keeps the objects that later ones know as oldSelf.
func (s *Session) prime(ctx context.Context) error {
	if s.judged.IsEarlier() || s.noManager {
		return nil
	}
	if err := s.tryAssertions(ctx, project.BeforeUpgrade, record.Primed); err != nil {
		return err
	}
	s.oldSelves = map[finding.Position][]unstructured.Unstructured{}
	for _, a := range s.settings.Assertions {
		if a.UsesOldSelf {
			s.oldSelves[a.At], _, _ = s.objectsOf(ctx, a) // with none, the assertion says so
		}
	}
	return nil
}

// assert holds the release under test to the user's assertions.
func (s *Session) assert(ctx context.Context) error {
	// With what was to be prepared missing, a failure would say nothing of this release.
	if s.judged.IsEarlier() || s.noManager || s.hasShownTooLittle() || s.result.Unprimed {
		return nil
	}
	if s.stage.Name == report.StageUpgrade {
		return s.tryAssertions(ctx, project.AfterUpgrade, record.Asserted)
	}
	return s.tryAssertions(ctx, project.FreshInstall, record.Asserted)
}

// tryAssertions records which of those for some time fail. An expression has until patience runs out to become true.
func (s *Session) tryAssertions(ctx context.Context, when project.When, step record.Step) error {
	var failed []record.FailedAssertion
	deadline := time.Now().Add(s.settings.Patience)
	for i, a := range s.settings.Assertions {
		if !a.RunsAt(when) {
			continue
		}
		failure, err := s.try(ctx, a, deadline)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		if failure != "" {
			failed = append(failed, record.FailedAssertion{Index: i, Failure: failure})
		}
	}
	if len(failed) == 0 {
		return nil
	}
	w := s.window(step)
	w.Failed = failed
	return s.add(w)
}

// try says why an assertion does not hold, or returns "".
func (s *Session) try(ctx context.Context, a plan.Assertion, deadline time.Time) (failure string, err error) {
	if a.Program == nil {
		kubeconfig, err := s.commandKubeconfig()
		if err != nil {
			return "", fmt.Errorf("writing a kubeconfig for the assertion %s: %w", a.Command[0], err)
		}
		return s.runCommand(ctx, a, kubeconfig), nil
	}
	err = s.await(ctx, func(check.Input) (string, error) {
		if failure = s.evaluate(ctx, a); failure == "" || time.Now().After(deadline) {
			return "", nil
		}
		proc.Sleep(ctx, recheckInterval)
		return "the assertion " + a.CEL, nil
	})
	return failure, err
}

// objectsOf returns the objects that an expression is about, and the namespace in which it has looked.
func (s *Session) objectsOf(ctx context.Context, a plan.Assertion) (objects []unstructured.Unstructured, namespace string, err error) {
	switch namespace = a.Namespace; namespace {
	case "":
		namespace = s.sampleNamespace()
	case s.settings.Home:
		namespace = s.settings.Namespace
	}
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(a.APIVersion)
	list.SetKind(a.Kind + "List")
	err = s.client.List(ctx, list, client.InNamespace(namespace))
	return slices.DeleteFunc(list.Items, func(o unstructured.Unstructured) bool { return a.Name != "" && o.GetName() != a.Name }), namespace, err
}

// evaluate says why an expression does not hold, or returns "".
func (s *Session) evaluate(ctx context.Context, a plan.Assertion) string {
	objects, namespace, err := s.objectsOf(ctx, a)
	if err != nil {
		return err.Error()
	}
	variables := map[string]map[string]any{}
	for _, o := range objects {
		variables[o.GetName()] = map[string]any{"self": o.Object}
	}
	if a.UsesOldSelf {
		// It is about the objects that were there before, each of which has to be there still.
		objects = s.oldSelves[a.At]
		for _, old := range objects {
			if variables[old.GetName()] == nil {
				return fmt.Sprintf("%s %s has gone since the upgrade", a.Kind, old.GetName())
			}
			variables[old.GetName()]["oldSelf"] = old.Object
		}
	}
	if len(objects) == 0 {
		return fmt.Sprintf("there is no %s in namespace %s", strings.TrimSpace(a.Kind+" "+a.Name), namespace)
	}
	for _, o := range objects {
		given := variables[o.GetName()]
		value, _, err := a.Program.Eval(given)
		if err != nil {
			return fmt.Sprintf("%s %s: %v", a.Kind, o.GetName(), err)
		} else if holds, isBool := value.Value().(bool); !isBool {
			return fmt.Sprintf("%s %s: the result is of type %s", a.Kind, o.GetName(), value.Type().TypeName())
		} else if !holds {
			self, _ := given["self"].(map[string]any)
			return fmt.Sprintf("it is false for %s %s", a.Kind, o.GetName()) + statusOf(unstructured.Unstructured{Object: self})
		}
	}
	return ""
}

// statusOf gives an object's status, if it is short enough to read, as a clause.
func statusOf(o unstructured.Unstructured) string {
	text, err := json.Marshal(o.Object["status"])
	if err != nil || o.Object["status"] == nil || len(text) > 1000 {
		return ""
	}
	return ", whose status is " + string(text)
}

// runCommand says how a command failed, or returns "".
func (s *Session) runCommand(ctx context.Context, a plan.Assertion, kubeconfig string) string {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, a.Command[0], a.Command[1:]...)
	cmd.Dir, cmd.SysProcAttr, cmd.WaitDelay = s.Plan.Newest().Project.Dir, proc.Attributes(), time.Second
	stage := s.stage.Name
	if a.When == project.BeforeUpgrade {
		stage = string(a.When)
	}
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "SLIPWAY_NAMESPACE="+s.sampleNamespace(), "SLIPWAY_STAGE="+stage)
	output, err := cmd.CombinedOutput()
	if err == nil {
		return ""
	}
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return strings.TrimSpace(strings.Join(append(lines[max(0, len(lines)-outputLines):], err.Error()), "\n"))
}

// commandKubeconfig returns a file whose only context is the rehearsed cluster's: the user's may have another as its current one.
func (s *Session) commandKubeconfig() (string, error) {
	config, err := clientcmd.LoadFromFile(s.cluster.Kubeconfig)
	if err != nil {
		return "", err
	}
	config.CurrentContext = cmp.Or(s.cluster.Context, config.CurrentContext)
	path := filepath.Join(s.Scratch, "kubeconfig")
	if err := errors.Join(clientcmd.ResolveLocalPaths(config), clientcmdapi.MinifyConfig(config)); err != nil {
		return "", err
	}
	return path, clientcmd.WriteToFile(*config, path)
}
