package db

import (
	"encoding/json"
	"strings"
)

// Text makes any bytes fit a TEXT column: PostgreSQL refuses NUL and broken UTF-8.
func Text(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

// Null returns s for a nullable column, where the empty string is NULL.
func Null(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// String is the inverse of Null.
func String(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

// List encodes values for a query that reads them with json_each.
func List(values []string) string {
	encoded, _ := json.Marshal(append([]string{}, values...)) // strings always encode
	return string(encoded)
}
