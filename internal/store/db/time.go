// Package db holds the queries that sqlc generates from ../queries, and the
// column types that they share.
package db

import (
	"database/sql/driver"
	"fmt"
	"time"
)

// Time is an instant in microseconds since the Unix epoch, the one form that
// both stores compare and return alike. The zero Time is NULL.
type Time int64

// Now returns the current instant.
func Now() Time { return At(time.Now()) }

// At converts t.
func At(t time.Time) Time { return Time(t.UnixMicro()) }

// Add returns t moved by d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Microseconds()) }

// Time returns the instant in UTC.
func (t Time) Time() time.Time { return time.UnixMicro(int64(t)).UTC() }

// Seconds returns the instant in whole seconds, as the API shows most times.
func (t Time) Seconds() time.Time { return t.Time().Truncate(time.Second) }

// SecondsOrNil is Seconds for a column that may be NULL.
func (t Time) SecondsOrNil() *time.Time {
	if t == 0 {
		return nil
	}
	return new(t.Seconds())
}

// TimeOrNil is Time for a column that may be NULL.
func (t Time) TimeOrNil() *time.Time {
	if t == 0 {
		return nil
	}
	return new(t.Time())
}

// Value implements driver.Valuer.
func (t Time) Value() (driver.Value, error) {
	if t == 0 {
		return nil, nil
	}
	return int64(t), nil
}

// Scan implements sql.Scanner.
func (t *Time) Scan(src any) error {
	micros, ok := src.(int64)
	if !ok && src != nil {
		return fmt.Errorf("cannot read %T as a time", src)
	}
	*t = Time(micros)
	return nil
}
