package export

import (
	"bufio"
	"bytes"
	"encoding/json"
	"strconv"
)

// Stream is a JSON array that is too long to hold. It calls add with each item.
type Stream func(add func(item any) error) error

// Object is Base, which encodes as an object with at least one member, and further members.
type Object struct {
	Base any
	More []Member
}

// Member is read only when its turn comes. Its value may be a Stream or an Object.
type Member struct {
	Key  string
	Read func() (any, error)
}

// encode looks at the errors of only some writes: a bufio.Writer repeats its first.
func encode(w *bufio.Writer, value any) (err error) {
	switch value := value.(type) {
	case Stream:
		_, _ = w.WriteString("[")
		separator := "\n"
		err = value(func(item any) error {
			_, _ = w.WriteString(separator)
			separator = ",\n"
			return encode(w, item)
		})
		_, _ = w.WriteString("]")
	case Object:
		err = encodeObject(w, value)
	case json.RawMessage:
		_, err = w.Write(value)
	default:
		var encoded []byte
		if encoded, err = json.Marshal(value); err == nil {
			_, err = w.Write(encoded)
		}
	}
	return err
}

func encodeObject(w *bufio.Writer, object Object) error {
	base, err := json.Marshal(object.Base)
	if err != nil {
		return err
	}
	_, _ = w.Write(bytes.TrimSuffix(base, []byte("}")))
	for _, member := range object.More {
		value, err := member.Read()
		if err != nil {
			return err
		}
		_, _ = w.WriteString("," + strconv.Quote(member.Key) + ":")
		if err := encode(w, value); err != nil {
			return err
		}
	}
	return w.WriteByte('}')
}
