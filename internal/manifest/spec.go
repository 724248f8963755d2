package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"fountain/internal/fault"
)

// Spec is a resource's fields, by key. It includes the name.
type Spec map[string]json.RawMessage

// Take decodes the keys that target, a pointer to a struct, has fields for, and
// removes them from the spec. A number or a boolean is accepted where text is
// wanted, since YAML makes them of unquoted values.
func (s Spec) Take(target any, problems fault.Fields) {
	object := reflect.ValueOf(target).Elem()
	for _, field := range reflect.VisibleFields(object.Type()) {
		key := jsonName(field)
		raw, present := s[key]
		if !present {
			continue
		}
		delete(s, key)
		var value any
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.UseNumber()
		err := decoder.Decode(&value)
		if err == nil {
			raw, err = json.Marshal(conform(value, field.Type, func(problem string) { problems.Add(key, problem) }))
		}
		if err == nil {
			err = json.Unmarshal(raw, object.FieldByIndex(field.Index).Addr().Interface())
		}
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			kind, _, _ := strings.Cut(mismatch.Value, " ") // the rest would quote the value
			problems.Add(key, "is invalid: unexpected "+kind)
		} else if err != nil {
			problems.Add(key, "is invalid")
		}
	}
}

// Decode is Take for each target in turn. It refuses any key that is left.
func (s Spec) Decode(targets ...any) error {
	problems := fault.Fields{}
	for _, target := range targets {
		s.Take(target, problems)
	}
	for key := range s {
		problems.Add(key, "is not a known key")
	}
	return problems.Err()
}

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

// conform turns scalars into text where t wants it, and reports unknown keys and NUL.
func conform(value any, t reflect.Type, report func(problem string)) any {
	if strings.HasPrefix(t.Name(), "Optional[") {
		t = t.Field(0).Type
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch value := value.(type) {
	case json.Number, bool:
		if t.Kind() == reflect.String {
			return fmt.Sprint(value)
		}
	case string:
		if strings.ContainsRune(value, 0) {
			report("must not contain NUL")
		}
	case []any:
		for i := 0; i < len(value) && t.Kind() == reflect.Slice; i++ {
			value[i] = conform(value[i], t.Elem(), report)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			conform(key, t, report)
			if inner, known := typeOfKey(t, key); known {
				value[key] = conform(value[key], inner, report)
			} else {
				report(fmt.Sprintf("%.80q is not a known key", key))
			}
		}
	}
	return value
}

func typeOfKey(t reflect.Type, key string) (inner reflect.Type, known bool) {
	switch t.Kind() {
	case reflect.Map:
		return t.Elem(), true
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			if jsonName(field) == key {
				return field.Type, true
			}
		}
		return nil, false
	}
	return reflect.TypeFor[any](), true
}
