package guest

import (
	"io"
	"os"

	"fountain/internal/guest/mux"
)

// Share lets whoever calls Connect on the other end of conn use this link too.
// It returns when either ends.
func (l *Link) Share(conn io.ReadWriteCloser) {
	if _, err := readGreeting(conn); err != nil || writeGreeting(conn, greeting{}) != nil {
		_ = conn.Close()
		return
	}
	visitor := mux.New(conn, mux.Server)
	go func() {
		select {
		case <-l.Done():
			visitor.Close()
		case <-visitor.Done():
		}
	}()
	visitor.Serve(func(call *mux.Stream, _ *os.File) {
		if onward, err := l.session.Open(nil); err == nil {
			mux.Splice(call, onward)
		} else {
			visitor.Close()
		}
	})
}
