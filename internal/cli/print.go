package cli

import (
	"encoding/json"
	"fmt"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/finding/redact"
	"github.com/slipway-dev/slipway/internal/rehearse/report"
)

// printJSON prints a command's own result, which may quote a URL. Manifests go through printBytes, which changes nothing.
func (s streams) printJSON(value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		_, err = fmt.Fprintln(s.Out, redact.Credentials(string(text)))
	}
	return err
}

func (s streams) printYAML(value any) error {
	text, err := yaml.Marshal(value)
	if err == nil {
		_, err = fmt.Fprintf(s.Out, "%s\n", text)
	}
	return err
}

func (s streams) printBytes(data []byte, err error) error {
	if err == nil {
		_, err = s.Out.Write(data)
	}
	return err
}

func (s streams) printText(text string, err error) error {
	if err == nil {
		_, err = fmt.Fprint(s.Out, report.Printable(text))
	}
	return err
}
