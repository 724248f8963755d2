package api

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

// Operations returns a document's routes, ordered by path.
func Operations(document *huma.OpenAPI) (operations []*huma.Operation) {
	for _, name := range slices.Sorted(maps.Keys(document.Paths)) {
		item := document.Paths[name]
		operations = append(operations, item.Get, item.Post, item.Put, item.Patch, item.Delete)
	}
	return slices.DeleteFunc(operations, func(op *huma.Operation) bool { return op == nil })
}

func routeList(document *huma.OpenAPI) string {
	var text strings.Builder
	for _, op := range Operations(document) {
		fmt.Fprintf(&text, "- `%s %s`: %s\n", op.Method, op.Path, op.Summary)
	}
	return text.String()
}

var callers = map[any]string{public: "anyone", anyKey: "any key, a sandbox's too", fullKey: "a full-scope key", adminOnly: "an admin's full-scope key"}

// reference is the OpenAPI document as Markdown.
func reference(document *huma.OpenAPI) string {
	var text strings.Builder
	text.WriteString("# Routes\n")
	for _, op := range Operations(document) {
		fmt.Fprintf(&text, "\n## %s %s\n\n%s. Needs %s.\n\n", op.Method, op.Path, op.Summary, callers[op.Extensions["x-access"]])
		for _, param := range op.Parameters {
			if param.In != "path" {
				writeField(&text, param.In+" `"+param.Name+"`", param.Schema, cmp.Or(param.Description, param.Schema.Description))
			}
		}
		if op.RequestBody != nil {
			writeContent(&text, "body", op.RequestBody.Content)
		}
		for _, status := range slices.Sorted(maps.Keys(op.Responses)) {
			if _, err := strconv.Atoi(status); err == nil {
				writeContent(&text, "answers "+status, op.Responses[status].Content)
			}
		}
	}
	text.WriteString("\n# Objects\n\nA field marked * is always present in an answer, and required in a request.\n")
	schemas := document.Components.Schemas.Map()
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		fmt.Fprintf(&text, "\n## %s\n\n", name)
		for _, field := range slices.Sorted(maps.Keys(schemas[name].Properties)) {
			label, property := "`"+field+"`", schemas[name].Properties[field]
			if slices.Contains(schemas[name].Required, field) {
				label += "*"
			}
			writeField(&text, label, property, property.Description)
		}
	}
	return text.String()
}

func writeField(text *strings.Builder, label string, schema *huma.Schema, description string) {
	text.WriteString(strings.TrimSpace("- "+label+": "+typeName(schema)+". "+description) + "\n")
}

func writeContent(text *strings.Builder, label string, content map[string]*huma.MediaType) {
	var forms []string
	for _, mediaType := range slices.Sorted(maps.Keys(content)) {
		if schema := content[mediaType].Schema; mediaType == "application/json" && schema != nil && schema.Type != huma.TypeString {
			mediaType = typeName(schema)
		}
		forms = append(forms, mediaType)
	}
	text.WriteString("- " + label + ": " + cmp.Or(strings.Join(forms, " or "), "no body") + "\n")
}

func typeName(schema *huma.Schema) string {
	var choices []string
	for _, choice := range slices.Concat(schema.AnyOf, schema.OneOf) {
		choices = append(choices, typeName(choice))
	}
	for _, value := range schema.Enum {
		choices = append(choices, fmt.Sprintf("`%v`", value))
	}
	switch {
	case len(choices) > 0:
	case schema.Ref != "":
		choices = []string{path.Base(schema.Ref)}
	case schema.Items != nil:
		choices = []string{"list of " + typeName(schema.Items)}
	case schema.Format == "date-time":
		choices = []string{"time"}
	default:
		choices = []string{cmp.Or(schema.Type, "any JSON")}
	}
	if schema.Nullable {
		choices = append(choices, "null")
	}
	return strings.Join(choices, " or ")
}
