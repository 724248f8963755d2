package store

import (
	"strings"

	"fountain/internal/fault"
)

// OrMissing turns "no rows" into the refusal for an unknown thing, and passes
// any other error through.
func OrMissing(err error, what string) error {
	if IsNoRows(err) {
		return fault.Missing(strings.ToUpper(what[:1]) + what[1:])
	}
	return err
}

// IgnoreNoRows is for lookups where the zero value means that there is none.
func IgnoreNoRows[T any](value T, err error) (T, error) {
	if IsNoRows(err) {
		err = nil
	}
	return value, err
}
