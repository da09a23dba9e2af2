package rehearse

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/fn/pipeline"
	"github.com/slipway-dev/slipway/internal/host/proc"
	"github.com/slipway-dev/slipway/internal/project"
)

const (
	// assertionCost is the API server's limit on one CEL rule.
	assertionCost = 1_000_000
	// commandTimeout bounds one run of an assertion's command.
	commandTimeout = 5 * time.Minute
	outputLines    = 10
)

// assertion is one of slipway.yaml's, ready to evaluate.
type assertion struct {
	project.Assertion
	at      finding.Position
	program cel.Program
}

func readAssertions(ctx context.Context, config project.Config, willRun bool) (all []assertion, err error) {
	for i, declared := range config.Assertions {
		a := assertion{Assertion: declared, at: config.Source.At("assertions", strconv.Itoa(i))}
		if a.CEL != "" {
			if a.program, err = compileCEL(a.CEL); err != nil {
				return nil, finding.Reject(finding.Config, config.Source.At("assertions", strconv.Itoa(i), "cel"), err.Error(), "write a CEL expression about self that is true or false, such as self.status.readyReplicas > 0")
			}
		} else if willRun && !pipeline.AllowsExec(ctx) {
			return nil, finding.Reject(finding.Config, a.at, "this assertion runs "+a.Command[0]+", which has not been allowed", "pass --allow-exec if you trust it")
		}
		all = append(all, a)
	}
	return all, nil
}

func compileCEL(expression string) (cel.Program, error) {
	env, err := cel.NewEnv(cel.Variable("self", cel.DynType), ext.Strings(), cel.OptionalTypes())
	if err != nil {
		return nil, err
	}
	tree, issues := env.Compile(expression)
	if issues.Err() != nil {
		return nil, fmt.Errorf("the expression does not compile: %s", issues.Errors()[0].Message)
	}
	if t := tree.OutputType(); t != cel.BoolType && t != cel.DynType {
		return nil, fmt.Errorf("the expression is of type %s", t)
	}
	return env.Program(tree, cel.CostLimit(assertionCost))
}

// assert holds the release under test to the user's assertions. An expression has until patience runs out to become true.
func (d *driver) assert(ctx context.Context) error {
	if d.step.earlier || d.simulated {
		return nil
	}
	began := time.Now()
	for _, a := range d.setup.assertions {
		var failure string
		if a.program == nil {
			kubeconfig, err := d.commandKubeconfig()
			if err != nil {
				return fmt.Errorf("writing a kubeconfig for the assertion %s: %w", a.Command[0], err)
			}
			failure = d.runCommand(ctx, a, kubeconfig)
		} else if err := d.await(ctx, func(moment) (string, error) {
			if failure = d.evaluate(ctx, a); failure == "" || time.Since(began) > d.setup.patience {
				return "", nil
			}
			sleep(ctx, recheckInterval)
			return "the assertion " + a.CEL, nil
		}); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if failure != "" {
			d.charge(finding.New(finding.Error, finding.Assertion, "an assertion does not hold: %s", a.CEL+strings.Join(a.Command, " ")).At(a.at).WithEvidence(failure).
				WithFix("correct the operator, or the assertion; --keep leaves the cluster up to look at"))
		}
	}
	return nil
}

// evaluate says why an expression does not hold, or returns "".
func (d *driver) evaluate(ctx context.Context, a assertion) string {
	namespace := a.Namespace
	switch namespace {
	case "":
		namespace = d.sampleNamespace()
	case d.setup.home:
		namespace = d.setup.namespace
	}
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(a.APIVersion)
	list.SetKind(a.Kind + "List")
	if err := d.client.List(ctx, list, client.InNamespace(namespace)); err != nil {
		return err.Error()
	}
	failure := fmt.Sprintf("there is no %s in namespace %s", strings.TrimSpace(a.Kind+" "+a.Name), namespace)
	for _, o := range list.Items {
		if a.Name != "" && o.GetName() != a.Name {
			continue
		}
		value, _, err := a.program.Eval(map[string]any{"self": o.Object})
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
func (d *driver) runCommand(ctx context.Context, a assertion, kubeconfig string) string {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, a.Command[0], a.Command[1:]...)
	cmd.Dir, cmd.SysProcAttr, cmd.WaitDelay = d.plan.Newest().Project.Dir, proc.Attributes(), time.Second
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "SLIPWAY_NAMESPACE="+d.sampleNamespace(), "SLIPWAY_STAGE="+d.step.name)
	output, err := cmd.CombinedOutput()
	if err == nil {
		return ""
	}
	lines := strings.Split(strings.TrimSpace(string(output)), "\n")
	return strings.TrimSpace(strings.Join(append(lines[max(0, len(lines)-outputLines):], err.Error()), "\n"))
}

// commandKubeconfig returns a file whose only context is the rehearsed cluster's: the user's may have another as its current one.
func (d *driver) commandKubeconfig() (string, error) {
	config, err := clientcmd.LoadFromFile(d.kubeconfig)
	if err != nil {
		return "", err
	}
	config.CurrentContext = cmp.Or(d.Target.Context, config.CurrentContext)
	path := filepath.Join(d.scratch, "kubeconfig")
	if err := errors.Join(clientcmd.ResolveLocalPaths(config), clientcmdapi.MinifyConfig(config)); err != nil {
		return "", err
	}
	return path, clientcmd.WriteToFile(*config, path)
}
