package builtin

import (
	"cmp"
	"context"
	"errors"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/fn/krm"
	"github.com/slipway-dev/slipway/internal/fn/starlark"
)

func scriptOf(config *yaml.Node) (starlark.Script, error) {
	fields, err := settings(config, []string{"StarlarkRun"})
	if err == nil && fields["source"] == "" {
		err = errors.New("its config has no source")
	}
	return starlark.Script{Name: cmp.Or(krm.Text(krm.Field(config, "metadata", "name")), "source"), Source: fields["source"]}, err
}

func starlarkNeeds(config *yaml.Node) string {
	script, _ := scriptOf(config) // running it reports a mistake
	return script.Needs()
}

func runStarlark(ctx context.Context, host Host, list *krm.List) error {
	script, err := scriptOf(list.Config)
	if err != nil {
		return err
	}
	script.Env, script.Timeout = host.Env, host.Timeout
	return krm.OverWire(func(ctx context.Context, input []byte) ([]byte, error) { return script.Run(ctx, input, host.Stderr) })(ctx, list)
}
