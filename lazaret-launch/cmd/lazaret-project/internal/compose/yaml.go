package compose

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"go.yaml.in/yaml/v4"
)

// parse returns the documents of a file, with every alias and merge key written out, so that a part of one can stand
// by itself.
func parse(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	e := expander{left: maxNodes}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		top, err := e.expand(document.Content[0], 0)
		switch {
		case err != nil:
			return nil, err
		case top.Kind == yaml.MappingNode:
			documents = append(documents, top)
		case top.ShortTag() != "!!null":
			return nil, errors.New("it is not a mapping with the key services")
		}
	}
}

type expander struct{ left int }

func (e *expander) expand(n *yaml.Node, depth int) (*yaml.Node, error) {
	e.left--
	if e.left < 0 || depth > maxDepth {
		return nil, fmt.Errorf("its aliases make more than %d values, or %d levels", maxNodes, maxDepth)
	}
	if n.Kind == yaml.AliasNode {
		return e.expand(n.Alias, depth+1)
	}
	out := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Line: n.Line}
	for _, child := range n.Content {
		expanded, err := e.expand(child, depth+1)
		if err != nil {
			return nil, err
		}
		out.Content = append(out.Content, expanded)
	}
	if out.Kind == yaml.MappingNode {
		return out, writeOutMerges(out)
	}
	return out, nil
}

// writeOutMerges replaces "<<" by the entries that it brings and that the mapping lacks.
func writeOutMerges(mapping *yaml.Node) error {
	var content, merged []*yaml.Node
	seen := map[string]bool{}
	for key, value := range entries(mapping) {
		switch {
		case key.ShortTag() == "!!merge":
			merged = append(merged, items(value)...)
		case seen[key.Value]:
			return fmt.Errorf("line %d: the key %s is already defined", key.Line, key.Value)
		default:
			seen[key.Value] = true
			content = append(content, key, value)
		}
	}
	for _, other := range merged {
		if other.Kind != yaml.MappingNode {
			return fmt.Errorf("line %d: << needs a mapping", mapping.Line)
		}
		for key, value := range entries(other) {
			if !seen[key.Value] {
				seen[key.Value] = true
				content = append(content, key, value)
			}
		}
	}
	mapping.Content = content
	return nil
}

// entries yields the keys and values of a mapping. Anything else has none.
func entries(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if n == nil || n.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i+1 < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

// at returns the value of a key, or nil.
func at(n *yaml.Node, name string) *yaml.Node {
	for key, value := range entries(n) {
		if key.Value == name {
			return value
		}
	}
	return nil
}

// shortOr returns n if it is in the short form, a scalar, and otherwise the key of its long form.
func shortOr(n *yaml.Node, name string) *yaml.Node {
	if n != nil && n.Kind == yaml.ScalarNode {
		return n
	}
	return at(n, name)
}

// items returns the elements of a list. A single value is a list of one.
func items(n *yaml.Node) []*yaml.Node {
	switch {
	case n == nil || n.ShortTag() == "!!null":
		return nil
	case n.Kind == yaml.SequenceNode:
		return n.Content
	}
	return []*yaml.Node{n}
}

// textOf returns a scalar as it was written, or "".
func textOf(n *yaml.Node) string {
	if n == nil || n.ShortTag() == "!!null" {
		return ""
	}
	return n.Value
}

func mapping(name string, value *yaml.Node) *yaml.Node {
	key := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: name}
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, value}}
}

// withValues returns a copy of n in which change has rewritten each string that is not a key.
func withValues(n *yaml.Node, change func(string) (string, error)) (*yaml.Node, error) {
	out := *n
	out.Style &^= yaml.FlowStyle // in which an empty value would be written as a string
	if n.Kind == yaml.ScalarNode && (n.ShortTag() == "!!str" || strings.Contains(n.Value, "$")) {
		var err error
		if out.Value, err = change(n.Value); err != nil {
			return nil, fmt.Errorf("line %d: %w", n.Line, err)
		}
		out.Style = yaml.DoubleQuotedStyle
	}
	out.Content = make([]*yaml.Node, len(n.Content))
	for i, child := range n.Content {
		out.Content[i] = child
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			continue
		}
		var err error
		if out.Content[i], err = withValues(child, change); err != nil {
			return nil, err
		}
	}
	return &out, nil
}
