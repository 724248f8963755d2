package userfile

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxValues bounds what aliases may expand to.
const maxValues = 200_000

var anything = reflect.TypeFor[any]()

// converter turns YAML into JSON values by the type that the API wants, so that
// 007 stays 007 where that is text. It gathers every problem.
type converter struct {
	file     string
	values   int
	problems []error
	// open holds the nodes that are being read, which an alias may not name.
	open []*yaml.Node
}

func (c *converter) at(node *yaml.Node) Place { return Place{c.file, node.Line} }

func (c *converter) report(node *yaml.Node, format string, args ...any) {
	c.problems = append(c.problems, c.at(node).Errorf(format, args...))
}

// enter follows an alias. It returns nil where reading must stop, and otherwise a node to leave.
func (c *converter) enter(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if c.values += 1 + len(node.Value)/100; c.values > maxValues || slices.Contains(c.open, node) {
		if len(c.problems) == 0 {
			c.report(node, "aliases make this document too large")
		}
		return nil
	}
	c.open = append(c.open, node)
	return node
}

func (c *converter) leave() { c.open = c.open[:len(c.open)-1] }

type entry struct{ key, value *yaml.Node }

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// entries lists a mapping's keys, with those that << merges in.
func (c *converter) entries(node *yaml.Node, name string) []entry {
	if node = c.enter(node); node == nil {
		return nil
	}
	defer c.leave()
	return c.entriesOf(node, name)
}

func (c *converter) entriesOf(node *yaml.Node, name string) (entries []entry) {
	if node.Kind != yaml.MappingNode {
		if !isNull(node) {
			c.report(node, "%s must be a mapping, with a line of `key: value` for each", name)
		}
		return nil
	}
	lines := map[string]int{}
	var merged []entry
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if first, repeated := lines[key.Value]; repeated {
			c.report(key, "%s is already set on line %d", key.Value, first)
		} else if key.Kind != yaml.ScalarNode {
			c.report(key, "a key of %s must be text; put a value that starts with { in quotes", name)
		} else if key.ShortTag() != "!!merge" {
			entries, lines[key.Value] = append(entries, entry{key, value}), key.Line
		} else if value.Kind != yaml.SequenceNode {
			merged = append(merged, c.entries(value, "<<")...)
		} else {
			for _, source := range value.Content {
				merged = append(merged, c.entries(source, "<<")...)
			}
		}
	}
	for _, e := range merged {
		if _, set := lines[e.key.Value]; !set {
			entries, lines[e.key.Value] = append(entries, e), e.key.Line
		}
	}
	return entries
}

// fields returns a struct's types by JSON key, and the keys in order.
func fields(t reflect.Type) (types map[string]reflect.Type, keys []string) {
	types = map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
			types[key], keys = field.Type, append(keys, key)
		}
	}
	return types, keys
}

func (c *converter) object(entries []entry, t reflect.Type, name string) map[string]any {
	object := map[string]any{}
	if t.Kind() != reflect.Struct {
		if t != anything {
			t = t.Elem()
		}
		for _, e := range entries {
			object[e.key.Value] = c.value(e.value, t, e.key.Value)
		}
		return object
	}
	types, keys := fields(t)
	for _, e := range entries {
		if inner, known := types[e.key.Value]; known {
			object[e.key.Value] = c.value(e.value, inner, e.key.Value)
		} else {
			c.report(e.key, "%s has no key %.80q; %s", name, e.key.Value, suggest(e.key.Value, keys))
		}
	}
	return object
}

// bareType is t without its Optional and its pointer. Raw JSON is anything.
func bareType(t reflect.Type) reflect.Type {
	if strings.HasPrefix(t.Name(), "Optional[") {
		t = t.Field(0).Type
	}
	if t == reflect.TypeFor[json.RawMessage]() {
		return anything
	} else if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func (c *converter) value(node *yaml.Node, t reflect.Type, name string) any {
	if node = c.enter(node); node == nil {
		return nil
	}
	defer c.leave()
	t = bareType(t)
	switch free := t == anything; {
	case !strings.HasPrefix(node.ShortTag(), "!!"):
		c.report(node, "YAML reads a ! at the start of %s as a tag; put the value in quotes", name)
	case isNull(node):
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map, free && node.Kind == yaml.MappingNode:
		return c.object(c.entriesOf(node, name), t, name)
	case node.Kind == yaml.SequenceNode && (free || t.Kind() == reflect.Slice):
		if !free {
			t = t.Elem()
		}
		list := []any{}
		for _, item := range node.Content {
			list = append(list, c.value(item, t, name))
		}
		return list
	case t.Kind() == reflect.Slice:
		c.report(node, "%s must be a list, such as [a, b]", name)
	case node.Kind != yaml.ScalarNode:
		c.report(node, "%s must be a single value; put text that starts with [ or { in quotes", name)
	default:
		return c.scalar(node, t, name)
	}
	return nil
}

func (c *converter) scalar(node *yaml.Node, t reflect.Type, name string) any {
	switch tag := node.ShortTag(); {
	case t.Kind() == reflect.Bool, t == anything && tag == "!!bool":
		var on bool
		if node.Decode(&on) != nil {
			c.report(node, "%s must be true or false", name)
		}
		return on
	case t.Kind() == reflect.Int, t.Kind() == reflect.Int64:
		n, err := strconv.ParseInt(strings.ReplaceAll(node.Value, "_", ""), 10, 64)
		if err != nil {
			c.report(node, "%s must be a whole number", name)
		}
		return n
	case t == anything && (tag == "!!int" || tag == "!!float") && json.Valid([]byte(node.Value)):
		return json.Number(node.Value)
	}
	return node.Value
}

// Set gives the field of input, a pointer to one of the API's input structs, that has
// a JSON key. Text is taken as it is, and any other value as YAML.
func Set(input any, key, value string) error {
	t := reflect.TypeOf(input).Elem()
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	types, _ := fields(t)
	if field, known := types[key]; known && (bareType(field).Kind() != reflect.String || value == "") {
		var document yaml.Node
		if err := yaml.Unmarshal([]byte(value), &document); err != nil {
			return Place{File: key}.Errorf("%v", err)
		}
		if node = (&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}); len(document.Content) > 0 {
			node = document.Content[0]
		}
	}
	c := &converter{file: "--set"}
	object := c.object([]entry{{&yaml.Node{Value: key}, node}}, t, "it")
	encoded, err := json.Marshal(object)
	if err := errors.Join(append(c.problems, err)...); err != nil {
		return err
	}
	return json.Unmarshal(encoded, input)
}
