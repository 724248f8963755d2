package redact

import "slices"

// Forms lists the distinct texts that give a value away, for a caller that must hide
// them without changing a stream's length. A value under MinLength has none.
func Forms(value string) []string {
	if len(value) < MinLength {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(forms(value))))
}
