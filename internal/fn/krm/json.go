package krm

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// fromJSON reads one valid value into a tree in block style, with its keys in their order.
func fromJSON(decoder *json.Decoder) *yaml.Node {
	token, _ := decoder.Token()
	scalar := func(tag, text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: text} }
	switch value := token.(type) {
	case json.Delim:
		node := &yaml.Node{Kind: yaml.MappingNode, Tag: yaml.NodeTagMap}
		if value == '[' {
			node.Kind, node.Tag = yaml.SequenceNode, yaml.NodeTagSeq
		}
		for decoder.More() {
			node.Content = append(node.Content, fromJSON(decoder))
		}
		_, _ = decoder.Token()
		return node
	case string:
		return String(value)
	case json.Number:
		return scalar(scalar("", value.String()).ShortTag(), value.String())
	case bool:
		return scalar(yaml.NodeTagBool, strconv.FormatBool(value))
	}
	return scalar(yaml.NodeTagNull, "null")
}

// JSON returns a tree as Kubernetes would read it, with its keys in their order.
func JSON(node *yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	scalar := func(value any) error {
		err := encoder.Encode(value)
		if err == nil {
			out.Truncate(out.Len() - 1) // its newline
		}
		return err
	}
	var write func(*yaml.Node) error
	write = func(n *yaml.Node) (err error) {
		if n.Kind == yaml.ScalarNode {
			if isDecimalInteger(n) { // one beyond 64 bits would be rounded
				return scalar(json.Number(n.Value))
			}
			return scalar(valueOf(n))
		}
		brackets, separators := "[]", ",,"
		if n.Kind == yaml.MappingNode {
			brackets, separators = "{}", ",:"
		}
		out.WriteByte(brackets[0])
		for i := 0; i < len(n.Content) && err == nil; i++ {
			if i > 0 {
				out.WriteByte(separators[i%2])
			}
			if n.Kind == yaml.MappingNode && i%2 == 0 {
				err = scalar(keyOf(n.Content[i]))
			} else {
				err = write(n.Content[i])
			}
		}
		out.WriteByte(brackets[1])
		return err
	}
	err := write(node)
	return out.Bytes(), err
}

var decimalInteger = regexp.MustCompile(`^-?[1-9][0-9]*$`)

func isDecimalInteger(n *yaml.Node) bool {
	tag := n.ShortTag()
	return (tag == yaml.NodeTagInt || tag == yaml.NodeTagFloat) && decimalInteger.MatchString(n.Value)
}

// jsonLike writes a tree as JSON that is indented as model is.
func jsonLike(model []byte, node *yaml.Node) ([]byte, error) {
	_, rest, spread := bytes.Cut(bytes.TrimSpace(model), []byte("\n"))
	if !spread {
		return JSON(node)
	}
	return indentedJSON(node, string(rest[:len(rest)-len(bytes.TrimLeft(rest, " \t"))]))
}

func indentedJSON(node *yaml.Node, indent string) ([]byte, error) {
	data, err := JSON(node)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = json.Indent(&out, data, "", indent)
	return out.Bytes(), err
}
