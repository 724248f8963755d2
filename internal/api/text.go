package api

import (
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"fountain/internal/fault"
)

// PostgreSQL stores neither NUL nor broken UTF-8 as text, and no variable or
// argument can hold NUL. Both are refused here, so that the stores behave alike.

var errNotText = fault.New(fault.BadRequest, "bad_request", "The URL or a header holds NUL or broken UTF-8. Remove it, or encode it correctly.")

func isText(s string) bool { return utf8.ValidString(s) && !strings.ContainsRune(s, 0) }

func urlIsText(r *http.Request) bool {
	return isText(r.URL.Path) && (r.URL.RawQuery == "" || valuesAreText(r.URL.Query()))
}

func valuesAreText(form url.Values) bool {
	for _, values := range form {
		if slices.ContainsFunc(values, func(value string) bool { return !isText(value) }) {
			return false
		}
	}
	return true
}

// refuseNUL names each field of a request's body that holds NUL. A field tagged
// `text:"any"` may; its handler deals with it.
func refuseNUL(input any) error {
	content := reflect.Indirect(reflect.ValueOf(input).Elem().FieldByName("Body"))
	if content.Kind() != reflect.Struct {
		return nil
	}
	return nulFields(content).Err()
}

func nulFields(object reflect.Value) fault.Fields {
	problems := fault.Fields{}
	for field, value := range object.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && value.Kind() == reflect.Struct:
			for name, found := range nulFields(value) {
				problems[name] = found
			}
		case field.Tag.Get("text") != "any" && holdsNUL(value):
			problems.Add(name, "must not contain NUL")
		}
	}
	return problems
}

func holdsNUL(value reflect.Value) bool {
	switch value.Kind() {
	case reflect.String:
		return strings.ContainsRune(value.String(), 0)
	case reflect.Pointer, reflect.Interface:
		return holdsNUL(value.Elem())
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() && holdsNUL(inner) {
				return true
			}
		}
	case reflect.Slice, reflect.Map:
		if value.Type().Elem().Kind() == reflect.Uint8 {
			return false
		}
		for key, inner := range value.Seq2() {
			if holdsNUL(key) || holdsNUL(inner) {
				return true
			}
		}
	}
	return false
}
