package dray

import (
	"encoding/json"
	"time"
)

// An Optional is a value whose zero differs from its absence. Make one with [Set].
// In JSON, durations are milliseconds.
type Optional[T any] struct {
	Value T
	IsSet bool
}

// Set returns an Optional that holds value.
func Set[T any](value T) Optional[T] { return Optional[T]{Value: value, IsSet: true} }

// IsZero reports whether o is absent.
func (o Optional[T]) IsZero() bool { return !o.IsSet }

// MarshalJSON implements [json.Marshaler].
func (o Optional[T]) MarshalJSON() ([]byte, error) {
	if !o.IsSet {
		return []byte("null"), nil
	}
	switch value := any(o.Value).(type) {
	case time.Duration:
		return json.Marshal(milliseconds(value))
	case []time.Duration:
		list := make([]int64, len(value))
		for i, duration := range value {
			list[i] = milliseconds(duration)
		}
		return json.Marshal(list)
	}
	return json.Marshal(o.Value)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (o *Optional[T]) UnmarshalJSON(text []byte) error {
	*o = Optional[T]{IsSet: string(text) != "null"}
	err := json.Unmarshal(text, &o.Value)
	switch value := any(&o.Value).(type) {
	case *time.Duration:
		*value *= time.Millisecond
	case *[]time.Duration:
		for i := range *value {
			(*value)[i] *= time.Millisecond
		}
	}
	return err
}

// milliseconds rounds away from 0, since to Dray that often means "none" or "for ever".
func milliseconds(duration time.Duration) int64 {
	whole := duration.Milliseconds()
	if rest := duration % time.Millisecond; rest > 0 {
		whole++
	} else if rest < 0 {
		whole--
	}
	return whole
}

// delayOf reads a Delay field, in which 0 leaves it to Dray and a negative one is no delay.
func delayOf(delay time.Duration) Optional[time.Duration] {
	return Optional[time.Duration]{Value: max(delay, 0), IsSet: delay != 0}
}

// timeOf gives the zero Time for 0, which is how an absent field reads.
func timeOf(unixMS int64) time.Time {
	if unixMS == 0 {
		return time.Time{}
	}
	return time.UnixMilli(unixMS)
}
