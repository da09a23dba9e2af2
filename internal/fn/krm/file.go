package krm

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/slipway-dev/slipway/internal/finding"
	"github.com/slipway-dev/slipway/internal/manifest"
)

// file is what surrounds the items of one file.
type file struct {
	// raw is the file as it was saved.
	raw []byte
	// gaps holds the text before each item, and after the last: separators, comments, and documents that are no objects.
	gaps    [][]byte
	foreign bool
}

func (f *file) hasItems() bool { return len(f.gaps) > 1 }

// opening is what comes before a document's content, up to its separator.
var opening = regexp.MustCompile(`^(?:(?:[ \t]*(?:#.*)?|%.*)\n)*---[ \t]*(?:#.*)?\n`)

// parseFile returns the objects of a file, which name stands for in findings.
func parseFile(name string, raw []byte) (*file, []Item, error) {
	text := manifest.Normalize(raw)
	documents, err := manifest.Parse(name, text)
	if err != nil {
		return nil, nil, err
	}
	f, items := &file{raw: raw}, make([]Item, len(documents))
	if err := each(len(documents), func(i int) (err error) {
		items[i], err = f.parseItem(documents[i])
		return err
	}); err != nil {
		return nil, nil, err
	}
	gap, end := 0, 0
	for _, item := range items {
		whole := item.Source.Text()
		if end += bytes.Index(text[end:], whole) + len(whole); item.RNode == nil {
			f.foreign = true
			continue
		}
		item.text.n = len(f.gaps)
		f.gaps, gap = append(f.gaps, text[gap:end-len(item.text.body)]), end
	}
	f.gaps = append(f.gaps, text[gap:])
	return f, slices.DeleteFunc(items, func(i Item) bool { return i.RNode == nil }), nil
}

// parseItem leaves the tree out for a document that is no object, such as a chart's values.
func (f *file) parseItem(d manifest.Document) (Item, error) {
	item, body := Item{Source: d, Index: Unplaced}, bodyOf(d)
	if d.JSON[0] != '{' {
		return item, nil
	}
	node, err := parseObject(body)
	if err != nil {
		return item, cmp.Or(d.CheckKeys(finding.Syntax), finding.Reject(finding.Syntax, d.Pos, "invalid YAML: "+err.Error(), "correct the document"))
	}
	switch version, kind := Field(node, "apiVersion"), Field(node, "kind"); {
	case kind == nil && (version == nil || Field(node, "metadata") == nil):
		return item, nil
	case Text(version) == "" || Text(kind) == "":
		return item, finding.Reject(finding.Manifest, d.At(), "the document has no apiVersion or no kind", "add both, or list the file in .krmignore")
	}
	item.RNode, item.text = yaml.NewRNode(node), &original{file: f, body: body, fingerprint: fingerprint(node)}
	return item, nil
}

// assemble returns a file that holds items, in the order given, amid what it had around its own.
func (f *file) assemble(name string, items []Item, tree func(Item) *yaml.Node) ([]byte, error) {
	asJSON, bodies := strings.EqualFold(path.Ext(name), ".json"), make([][]byte, len(items))
	if err := each(len(items), func(i int) (err error) {
		if bodies[i], err = items[i].text.print(tree(items[i]), asJSON); err != nil {
			return fmt.Errorf("writing %s: %w", items[i], err)
		}
		return nil
	}); err != nil {
		return nil, err
	}
	out, next := joiner{json: asJSON}, 0
	for i, item := range items {
		if o := item.text; o != nil && o.file == f && o.n >= next {
			for ; next < o.n; next++ {
				out.leftover(f.gaps[next])
			}
			if next++; o.n == 0 || i > 0 {
				out.gap(f.gaps[o.n])
			} else {
				out.leftover(f.gaps[o.n])
			}
		} else if next == 0 && len(f.gaps) > 0 {
			next++
			out.gap(f.gaps[0])
		}
		out.body(bodies[i])
	}
	for _, gap := range f.gaps[next:] {
		if next++; next == len(f.gaps) && len(items) > 0 {
			out.gap(gap)
		} else {
			out.leftover(gap)
		}
	}
	if last := len(items) - 1; last >= 0 && (items[last].text == nil || items[last].text.file != f) {
		out.endLine()
	}
	return out.Bytes(), nil
}

// joiner puts documents together, with a separator wherever the text between them has none.
type joiner struct {
	bytes.Buffer
	json bool
	// open is set while more text would join the last document.
	open bool
}

func (j *joiner) endLine() {
	if j.Len() > 0 && !bytes.HasSuffix(j.Bytes(), []byte("\n")) {
		j.WriteByte('\n')
	}
}

func (j *joiner) gap(text []byte) {
	if len(text) > 0 && text[0] != '\n' {
		j.endLine()
	}
	j.Write(text)
	for line := range bytes.Lines(text) {
		if content := bytes.TrimSpace(line); len(content) > 0 && content[0] != '#' {
			j.open = !bytes.HasPrefix(line, []byte("---"))
		}
	}
}

// leftover keeps the text before an item that has gone, unless it is only separators.
func (j *joiner) leftover(text []byte) {
	if len(bytes.Trim(text, "-. \t\n")) > 0 {
		j.gap(text)
	}
}

func (j *joiner) body(text []byte) {
	if j.endLine(); j.open && !j.json && !bytes.HasPrefix(text, []byte("---")) {
		j.WriteString("---\n")
	}
	j.Write(text)
	j.open = true
}
