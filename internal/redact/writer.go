package redact

import "io"

// Writer hides secrets in a stream on its way to another writer. It writes
// only whole characters.
type Writer struct {
	set  *Set
	to   io.Writer
	tail Tail
}

// Writer returns a Writer that must be closed to release what it holds back.
func (s *Set) Writer(to io.Writer) *Writer { return &Writer{set: s, to: to} }

func (w *Writer) Write(chunk []byte) (int, error) {
	var shown string
	shown, w.tail = w.set.Feed(w.tail, string(chunk))
	return len(chunk), w.pass(shown)
}

// Close writes what was held back.
func (w *Writer) Close() error {
	rest := w.set.Flush(w.tail)
	w.tail = Tail{}
	return w.pass(rest)
}

func (w *Writer) pass(text string) error {
	if text == "" {
		return nil
	}
	_, err := io.WriteString(w.to, text)
	return err
}
