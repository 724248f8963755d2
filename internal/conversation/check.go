package conversation

import (
	"context"
	"fmt"
	"strings"
	"time"

	"fountain/client"
	"fountain/internal/eventlog"
	"fountain/internal/guest"
	"fountain/internal/provision"
	"fountain/internal/redact"
	"fountain/internal/secret"
	"fountain/internal/store/db"
)

const (
	stageCheck = "check"
	// checkOutput is the most of a check script's output that is kept: its end.
	checkOutput = 64 << 10
	// checkFetched is more, so that a secret that lies across the cut is seen whole.
	checkFetched = checkOutput + secret.MaxValueBytes
	// runCheck prints only when the script is over, and so little that the guest holds it
	// all. Its result is therefore there for whichever server is running by then.
	runCheck = `script=$(mktemp) output=$(mktemp)
printf '%s\n' "$1" >"$script"
"$(command -v bash || echo sh)" -l "$script" </dev/null >"$output" 2>&1
code=$?
tail -c "$2" "$output"
rm -f "$script" "$output"
exit $code`
)

// check is an agent's check_script, running after a turn.
type check struct {
	began  db.Time
	cancel context.CancelFunc
	done   chan struct{}

	output strings.Builder
	code   int
	err    error
}

// abandon stops waiting for the script. A nil check is none.
func (c *check) abandon() {
	if c != nil {
		c.cancel()
		<-c.done
	}
}

// awaitCheck ends the turn as its check script says.
func (s *session) awaitCheck(ctx context.Context, c db.Conversation) (time.Time, error) {
	a := s.adapter
	if a.check == nil && db.String(c.RunningTurnID) == a.TurnID {
		return time.Now(), s.startCheck(ctx, c)
	}
	if a.check == nil || db.String(c.RunningTurnID) != a.TurnID {
		return time.Now(), s.endCheck(ctx, func(*record) error { return nil })
	}
	ran := a.check
	select {
	case <-ran.done:
	default:
		if due := ran.began.Add(s.Timeouts.Check).Time(); time.Now().Before(due) {
			return due, nil
		}
		return time.Now(), s.endCheck(ctx, func(r *record) error {
			return s.checked(r, failure(fmt.Sprintf("The check script did not end within %v.", s.Timeouts.Check)))
		})
	}
	if ran.err != nil {
		return time.Time{}, ran.err
	}
	output := keptEnd(a.decoder.Secrets, ran.output.String())
	how := outcome{status: client.TurnCompleted, stopReason: "end_turn"}
	if ran.code != 0 {
		how = failure(strings.TrimSpace(fmt.Sprintf("The check script exited with status %d.\n%s", ran.code, lastLines(output))))
		how.exitCode = new(int64(ran.code))
	}
	return time.Now(), s.endCheck(ctx, func(r *record) error {
		if output != "" {
			r.emit(&eventlog.Event{Stream: eventlog.Stdout, Stage: stageCheck, TurnID: a.TurnID, Data: output})
		}
		return s.checked(r, how)
	})
}

func keptEnd(secrets *redact.Set, output string) string {
	cut := max(0, len(output)-checkOutput)
	_, tail := secrets.Feed(redact.Tail{}, output[:cut])
	end, tail := secrets.Feed(tail, output[cut:])
	return end + secrets.Flush(tail)
}

func lastLines(output string) string {
	output = strings.TrimSpace(output)
	return strings.ToValidUTF8(output[max(0, len(output)-stderrKept):], "")
}

func (s *session) checkID() string { return s.adapter.ProcessID + ":check:" + s.adapter.TurnID }

// startCheck runs the script, unless the guest has it from an earlier link, and waits for it aside.
func (s *session) startCheck(ctx context.Context, c db.Conversation) error {
	p, err := s.planOrFail(ctx, c)
	if p == nil {
		return err
	}
	process := p.process(s.checkID(), s.adapter.Token)
	process.Argv, process.Files = []string{"/bin/sh", "-c", runCheck, "check", provision.Script(p.CheckScript), fmt.Sprint(checkFetched)}, nil
	running, cancel := context.WithCancel(ctx)
	ran := &check{began: db.Now(), cancel: cancel, done: make(chan struct{})}
	s.adapter.check = ran
	go func() {
		defer s.crew.poke(s.id)
		defer close(ran.done)
		ran.err = ran.follow(running, s.crew.link, process)
	}()
	return nil
}

// follow acknowledges nothing, so that it can be done again.
func (c *check) follow(ctx context.Context, link *guest.Link, process guest.Process) error {
	if err := link.Spawn(ctx, process); err != nil {
		return err
	}
	output, err := link.Attach(ctx, process.ID, 0)
	if err != nil {
		return err
	}
	defer output.Close()
	for {
		frames, err := output.Next(ctx)
		if err != nil {
			return err
		}
		for _, frame := range frames {
			if frame.Kind == guest.Exit {
				c.code = frame.Code
				return nil
			}
			if c.output.Len() < 2*checkFetched {
				c.output.Write(frame.Data)
			}
		}
	}
}

// endCheck commits that the check is over, and then has the guest forget it.
func (s *session) endCheck(ctx context.Context, fn func(*record) error) error {
	a, id := s.adapter, s.checkID()
	a.check.abandon()
	err := s.commit(ctx, func(r *record) error {
		a.Checking = false
		return fn(r)
	})
	if a.check = nil; err != nil {
		return err
	}
	return s.crew.call(ctx, func(ctx context.Context) error { return s.crew.link.Forget(ctx, id) })
}

func (s *session) checked(r *record, how outcome) error {
	a := s.adapter
	if r.running() != a.TurnID {
		return nil
	}
	r.stage(stageCheck, endStates[how.status], payload{"turn_id": a.TurnID, "exit_code": orZero(how.exitCode)}).Since(a.check.began).TurnID = a.TurnID
	return r.finish(how)
}
