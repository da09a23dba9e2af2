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
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/rehearse/check"
	"github.com/slipway-dev/slipway/internal/rehearse/plan"
	"github.com/slipway-dev/slipway/internal/rehearse/record"
)

const (
	// commandTimeout bounds one run of an assertion's command.
	commandTimeout = 5 * time.Minute
	outputLines    = 10
)

// assert holds the release under test to the user's assertions. An expression has until patience runs out to become true.
func (s *Session) assert(ctx context.Context) error {
	if s.judged.IsEarlier() || s.noManager || s.hasShownTooLittle() || len(s.settings.Assertions) == 0 {
		return nil
	}
	var failed []record.FailedAssertion
	deadline := time.Now().Add(s.settings.Patience)
	for i, a := range s.settings.Assertions {
		failure, err := s.try(ctx, a, deadline)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		if failure != "" {
			failed = append(failed, record.FailedAssertion{Index: i, Failure: failure})
		}
	}
	w := s.window(record.Asserted)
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

// evaluate says why an expression does not hold, or returns "".
func (s *Session) evaluate(ctx context.Context, a plan.Assertion) string {
	namespace := a.Namespace
	switch namespace {
	case "":
		namespace = s.sampleNamespace()
	case s.settings.Home:
		namespace = s.settings.Namespace
	}
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(a.APIVersion)
	list.SetKind(a.Kind + "List")
	if err := s.client.List(ctx, list, client.InNamespace(namespace)); err != nil {
		return err.Error()
	}
	failure := fmt.Sprintf("there is no %s in namespace %s", strings.TrimSpace(a.Kind+" "+a.Name), namespace)
	for _, o := range list.Items {
		if a.Name != "" && o.GetName() != a.Name {
			continue
		}
		value, _, err := a.Program.Eval(map[string]any{"self": o.Object})
		if err != nil {
			return fmt.Sprintf("%s %s: %v", a.Kind, o.GetName(), err)
		} else if holds, isBool := value.Value().(bool); !isBool {
			return fmt.Sprintf("%s %s: the result is of type %s", a.Kind, o.GetName(), value.Type().TypeName())
		} else if !holds {
			return fmt.Sprintf("it is false for %s %s", a.Kind, o.GetName()) + statusOf(o)
		}
		failure = ""
	}
	return failure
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
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "SLIPWAY_NAMESPACE="+s.sampleNamespace(), "SLIPWAY_STAGE="+s.stage.Name)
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
