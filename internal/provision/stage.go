package provision

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"fountain/internal/eventlog"
	"fountain/internal/fault"
	"fountain/internal/guest"
	"fountain/internal/redact"
	"fountain/internal/sandbox"
	"fountain/internal/store/db"
)

const (
	stageImage    = "image"
	stagePackages = "packages"
	stageClone    = "clone"
	stageSetup    = "setup"
	stageRefresh  = "refresh"
	stageStart    = "start"
	stageRestore  = "checkpoint_restore"
)

// A failure shows this much of the end of its step's output.
const (
	lastLines = 20
	lastBytes = 2000
)

// stage is one step as a transcript shows it.
type stage struct {
	name    string
	journal *journal
	secrets *redact.Set
	began   db.Time
	// hint follows the message of a command that failed, and ifSlow that of one that timed out.
	hint, ifSlow string
}

func (s *spec) begin(j *journal, a *access, name string, payload eventlog.Payload) *stage {
	j.add(eventlog.NewStage(name, eventlog.Started, payload))
	st := &stage{name: name, journal: j, secrets: a.redactor(), began: db.Now()}
	st.ifSlow = " Raise setup_timeout_seconds, or put a service in the background with &."
	if layered, ok := s.Provider.(sandbox.Layered); ok && name != stageClone {
		st.hint = layered.Limitation()
	}
	return st
}

// end reports how the stage went, and returns err.
func (st *stage) end(err error, done eventlog.Payload) error {
	event := eventlog.NewStage(st.name, eventlog.Done, done)
	if err != nil {
		event = failureEvent(st.name, err)
	}
	st.journal.add(event.Since(st.began))
	return err
}

func failureEvent(stage string, err error) *eventlog.Event {
	payload := eventlog.Payload{"reason": err.Error()}
	if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Extra["exit_code"] != nil {
		payload["exit_code"] = refusal.Extra["exit_code"]
	}
	return eventlog.NewStage(stage, eventlog.Failed, payload)
}

func failure(stage, format string, args ...any) *fault.Error {
	return fault.New(fault.Dependency, stage+"_failed", format, args...)
}

// run streams a command's output, and turns its failure into a message that
// starts with what.
func (st *stage) run(ctx context.Context, link *guest.Link, what string, p guest.Process, timeout time.Duration) error {
	// One that an earlier server left would go on beside this one.
	p.ID = "provision-" + st.name
	if err := link.Forget(ctx, p.ID); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var last tail
	output := st.secrets.Writer(io.MultiWriter(st.journal.output(st.name), &last))
	code, err := link.Run(limited, p, output)
	switch err = errors.Join(err, output.Close()); {
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return failure(st.name, "%s did not finish within %v.%s%s", what, timeout, st.ifSlow, &last)
	case err != nil || code == 0:
		return err
	}
	message := fmt.Sprintf("%s failed with exit code %d.%s\n\n%s", what, code, &last, st.hint)
	return failure(st.name, "%s", strings.TrimSpace(message)).With("exit_code", code)
}

// tail keeps the end of what is written to it.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-lastBytes):]
	return len(p), nil
}

func (t *tail) String() string {
	text := strings.TrimSpace(strings.ToValidUTF8(strings.ReplaceAll(string(t.text), "\x00", ""), ""))
	if text == "" {
		return ""
	}
	lines := strings.Split(text, "\n")
	return " Its last lines:\n" + strings.Join(lines[max(0, len(lines)-lastLines):], "\n")
}
