package krm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// MaxListSize is the most that a ResourceList may hold.
const MaxListSize = 512 << 20

// List is a ResourceList.
type List struct {
	// Kind is empty for a plain stream of documents.
	Kind, APIVersion string
	Items            []Item
	// Config is the functionConfig. It may be nil.
	Config  *yaml.Node
	Results []Result
}

// Wrap returns items as the protocol sends them.
func Wrap(items []Item, config *yaml.Node) List {
	return List{Kind: kio.ResourceListKind, APIVersion: kio.ResourceListAPIVersion, Items: items, Config: config}
}

// ReadList reads a ResourceList, a List or a plain stream of documents. name stands for it in findings.
func ReadList(name string, r io.Reader) (List, error) {
	raw, err := io.ReadAll(io.LimitReader(r, MaxListSize+1))
	if err != nil {
		return List{}, err
	}
	list, found, err := decodeList(name, raw)
	for i := 0; i < len(found) && err == nil; i++ {
		item := &list.Items[i]
		if item.id = cmp.Or(found[i].id[:]...); !item.place(found[i]) {
			err = item.misplaced()
		}
	}
	return list, err
}

// decodeList returns a list, and apart from it the annotations that each item came with.
func decodeList(name string, raw []byte) (list List, found []marks, err error) {
	reject := func(err error) error {
		return finding.Reject(finding.Function, finding.Position{File: name}, "the ResourceList cannot be used: "+err.Error(), "correct what writes it")
	}
	if len(raw) > MaxListSize {
		return list, nil, reject(fmt.Errorf("it is larger than the limit of %d MiB", MaxListSize>>20))
	}
	text := manifest.Normalize(raw)
	root, err := parseTree(text)
	if kind := Text(Field(root, "kind")); err == nil && (kind == kio.ResourceListKind || kind == "List") {
		if list, err = unwrap(root); err != nil {
			return list, nil, reject(err)
		}
	} else {
		var f *file
		if f, list.Items, err = parseFile(name, text); err != nil {
			return list, nil, err
		}
		if i := slices.IndexFunc(list.Items, func(item Item) bool { return item.GetKind() == kio.ResourceListKind }); i >= 0 {
			return list, nil, finding.Reject(finding.Function, list.Items[i].At(), "a ResourceList must be the only document", "move the other objects into its items")
		}
		if f.raw = nil; f.foreign { // it has no place to stay in
			return list, nil, finding.Reject(finding.Function, finding.Position{File: name}, "it holds text that is neither a ResourceList nor an object",
				"write only objects with an apiVersion and a kind, and anything else to standard error")
		}
	}
	for _, item := range list.Items {
		found = append(found, takeMarks(item.YNode()))
	}
	return list, found, nil
}

func unwrap(root *yaml.Node) (list List, err error) {
	list = List{Kind: Text(Field(root, "kind")), APIVersion: Text(Field(root, "apiVersion"))}
	if config := Field(root, "functionConfig"); config != nil && config.Kind == yaml.MappingNode {
		if list.Config, err = config, expand(config); err != nil {
			return list, fmt.Errorf("functionConfig: %w", err)
		}
	}
	if list.Results, err = decodeResults(Field(root, "results")); err != nil {
		return list, fmt.Errorf("results: %w", err)
	}
	items := cmp.Or(Field(root, "items"), &yaml.Node{})
	if items.Kind == yaml.MappingNode || Text(items) != "" {
		return list, errors.New("items is not a list")
	}
	for i, node := range items.Content {
		if err := expand(node); err != nil {
			return list, fmt.Errorf("item %d: %w", i+1, err)
		}
		if Text(Field(node, "apiVersion")) == "" || Text(Field(node, "kind")) == "" {
			return list, fmt.Errorf("item %d has no apiVersion or no kind", i+1)
		}
		list.Items = append(list.Items, Item{RNode: yaml.NewRNode(node), Index: Unplaced})
	}
	return list, nil
}

// Encode returns the list as YAML, with each item's place in its annotations.
func (l List) Encode() ([]byte, error) {
	if l.Kind == "" {
		return stream(l.Items, func(i Item) *yaml.Node { return i.marked(i.id) })
	}
	return l.encode(func(i Item) string { return i.id })
}

// Unwrapped returns items as a stream of documents that is ready for a cluster.
func Unwrapped(items []Item) ([]byte, error) { return stream(items, Item.stored) }

func stream(items []Item, tree func(Item) *yaml.Node) ([]byte, error) {
	f := &file{}
	if len(items) > 0 && items[0].text != nil && items[0].text.file.raw == nil { // it came as a stream too
		f = items[0].text.file
	}
	return f.assemble("", items, tree)
}

// encode writes the items one by one, which takes all processors and far less memory than one document would.
func (l List) encode(id func(Item) string) ([]byte, error) {
	parts := make([][]byte, len(l.Items))
	if err := each(len(parts), func(i int) (err error) {
		item := l.Items[i]
		parts[i], err = encode(&yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{item.withHeading(item.marked(id(item)))}}, nil)
		return err
	}); err != nil {
		return nil, err
	}
	head, err := yaml.Marshal(yaml.TypeMeta{APIVersion: l.APIVersion, Kind: l.Kind})
	if err != nil {
		return nil, err
	}
	rest, err := yaml.Marshal(struct {
		Config  *yaml.Node `yaml:"functionConfig,omitempty"`
		Results []Result   `yaml:"results,omitempty"`
	}{l.Config, l.Results})
	items := "items:\n"
	if len(parts) == 0 {
		items = "items: []\n"
	}
	return bytes.Join(slices.Concat([][]byte{head, []byte(items)}, parts, [][]byte{bytes.TrimPrefix(rest, []byte("{}\n"))}), nil), err
}

// withHeading adds the comments above the item's separator, so that they reach a file that is written elsewhere.
func (i Item) withHeading(node *yaml.Node) *yaml.Node {
	if i.text == nil || i.text.file.foreign {
		return node
	}
	var heading []string
	for line := range strings.Lines(string(i.text.file.gaps[i.text.n])) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") {
			heading = append(heading, line)
		}
	}
	if heading != nil {
		node = shallow(node)
		node.HeadComment = strings.Join(heading, "\n")
	}
	return node
}
