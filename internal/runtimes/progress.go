package runtimes

import (
	"fmt"
	"io"
	"time"
)

// showProgress runs an install, and says that it is under way every few seconds.
func showProgress(progress io.Writer, title string, install func() error) error {
	report(progress, "Installing %s; this happens once.", title)
	started := time.Now()
	done := make(chan error, 1)
	go func() { done <- install() }()
	ticker := time.NewTicker(5 * time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			report(progress, "  still installing, %s", time.Since(started).Round(time.Second))
		case err := <-done:
			if err == nil {
				report(progress, "Installed %s in %s.", title, time.Since(started).Round(100*time.Millisecond))
			}
			return err
		}
	}
}

// report ignores a failed write: an install goes on when nobody is watching.
func report(progress io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(progress, format+"\n", args...)
}
