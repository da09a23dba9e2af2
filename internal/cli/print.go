package cli

import (
	"encoding/json"
	"fmt"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/internal/report"
)

func (s streams) printJSON(value any) error {
	encoder := json.NewEncoder(s.Out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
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
