package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
)

// configureHuma sets what huma offers only as package variables.
var configureHuma = sync.OnceFunc(func() {
	huma.NewError = humaProblem
	huma.DefaultArrayNullable = false
})

func humaConfig(version string) huma.Config {
	configureHuma()
	cfg := huma.DefaultConfig("Fountain", version)
	cfg.Info.Description = "Runs coding agents on machines of their own."
	cfg.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"bearer": {Type: "http", Scheme: "bearer"}}
	cfg.OpenAPIPath, cfg.DocsPath, cfg.SchemasPath, cfg.CreateHooks = "", "", "", nil
	cfg.AllowAdditionalPropertiesByDefault = true
	cfg.Formats = map[string]huma.Format{"application/json": {Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: decodeJSON}}
	return cfg
}

// decodeJSON refuses broken UTF-8, which encoding/json would silently replace,
// even inside a secret.
func decodeJSON(text []byte, target any) error {
	if !utf8.Valid(text) {
		return errors.New("it is not valid UTF-8")
	}
	return json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), target)
}

// eachStruct visits every struct type of this module that t contains.
func eachStruct(t reflect.Type, seen map[reflect.Type]bool, visit func(reflect.Type)) {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		eachStruct(t.Elem(), seen, visit)
	case reflect.Struct:
		if seen[t] || (t.PkgPath() != "" && !strings.HasPrefix(t.PkgPath(), "fountain/")) {
			return
		}
		seen[t] = true
		visit(t)
		for field := range t.Fields() {
			eachStruct(field.Type, seen, visit)
		}
	}
}

// aliasOptionals documents each client.Optional[T] as a T.
func aliasOptionals(registry huma.Registry, input reflect.Type) {
	eachStruct(input, map[reflect.Type]bool{}, func(t reflect.Type) {
		if strings.HasPrefix(t.Name(), "Optional[") {
			registry.RegisterTypeAlias(t, t.Field(0).Type)
		}
	})
}

// allowNullObjects documents a pointer to a struct as that struct or null,
// which huma has no tag for.
func allowNullObjects(registry huma.Registry, output reflect.Type) {
	eachStruct(output, map[reflect.Type]bool{}, func(t reflect.Type) {
		schema := registry.Map()[huma.DefaultSchemaNamer(t, "")]
		if schema == nil {
			return
		}
		for _, field := range reflect.VisibleFields(t) {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if property := schema.Properties[name]; property != nil && property.Ref != "" && field.Type.Kind() == reflect.Pointer && options == "" {
				schema.Properties[name] = &huma.Schema{
					Description: property.Description,
					AnyOf:       []*huma.Schema{{Ref: property.Ref}, {Type: huma.TypeNull}},
				}
			}
		}
	})
}
