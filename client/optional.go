package client

import "encoding/json"

// Optional is a field of a partial update, where absent differs from null.
// The zero value is absent and changes nothing; null restores the default.
type Optional[T any] struct {
	Value   T
	Present bool
}

// Set returns a field that is present.
func Set[T any](value T) Optional[T] { return Optional[T]{Value: value, Present: true} }

// IsZero makes `omitzero` leave an absent field out.
func (o Optional[T]) IsZero() bool { return !o.Present }

// AssignTo stores the value in target if the field is present.
func (o Optional[T]) AssignTo(target *T) {
	if o.Present {
		*target = o.Value
	}
}

// MarshalJSON encodes the value alone.
func (o Optional[T]) MarshalJSON() ([]byte, error) { return json.Marshal(o.Value) }

// UnmarshalJSON decodes the value and marks it present.
func (o *Optional[T]) UnmarshalJSON(text []byte) error {
	*o = Optional[T]{Present: true}
	return json.Unmarshal(text, &o.Value)
}

// Metadata is a caller's own JSON object, which Fountain stores untouched.
type Metadata = map[string]json.RawMessage
