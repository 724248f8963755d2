package cli

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// spinner shows what is being waited for, on a terminal's last line. A nil one shows nothing.
type spinner struct {
	window terminal
	mu     sync.Mutex
	timer  *time.Timer
	// round tells the current label's ticks from those of one that was hidden.
	round int
	drawn bool
}

func newSpinner(to io.Writer) *spinner {
	if window, shown := to.(terminal); shown && !window.plain {
		return &spinner{window: window}
	}
	return nil
}

// show starts it. The cursor must be at the start of a line, and nothing else may be written until hide.
func (s *spinner) show(label string) {
	if s == nil {
		return
	}
	s.hide()
	s.mu.Lock()
	defer s.mu.Unlock()
	const pace = 100 * time.Millisecond
	frames, round, since := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"), s.round, time.Now()
	s.timer = time.AfterFunc(pace, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.round != round {
			return
		}
		cols, _ := s.window.size()
		waited := time.Since(since)
		paint(s.window, dim, "\r"+clip(fmt.Sprintf("%c %s %s", frames[int(waited/pace)%len(frames)], label, waited.Truncate(time.Second)), cols-3))
		io.WriteString(s.window.file, "\x1b[K")
		s.drawn = true
		s.timer.Reset(pace)
	})
}

func (s *spinner) hide() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.round++; s.timer != nil {
		s.timer.Stop()
	}
	if s.drawn {
		io.WriteString(s.window.file, "\r\x1b[K")
		s.drawn = false
	}
}
