package sandboxtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"fountain/internal/guest"
	"fountain/internal/sandbox"
)

func exitCodes(t *testing.T, m *Machine) {
	for script, want := range map[string]int{"true": 0, "exit 3": 3, "exit 255": 255, "kill -9 $$": 137, "kill -PIPE $$": 141} {
		if _, code := m.Try(script); code != want {
			t.Errorf("%s: exit code %d, want %d", script, code, want)
		}
	}
	for _, name := range []string{"no-such-program", "/no/such/program"} {
		var output strings.Builder
		code, err := m.Run(t.Context(), guest.Process{Argv: []string{name}}, &output)
		if err != nil || code != 127 || !strings.Contains(output.String(), name) {
			t.Errorf("%s: exit code %d, output %q, error %v", name, code, &output, err)
		}
	}
	frames, err := m.Follow("streams", "echo oops >&2").Next(t.Context())
	if err != nil || frames[0].Kind != guest.Stderr || frames[0].Seq != 1 {
		t.Errorf("first frame of standard error = %+v, %v", frames, err)
	}
}

func byteForByte(t *testing.T, m *Machine) {
	const odd = "a 'b' \"c\" $d \\ \n\t é \xff\xfe="
	var output strings.Builder
	_, err := m.Run(t.Context(), guest.Process{
		Argv:  []string{"sh", "-c", `printf '%s|%s|' "$1" "$ODD"; cat sub/file; ls -l sub/file | cut -c1-10`, "sh", odd},
		Env:   []string{"ODD=overridden", "ODD=" + odd},
		Dir:   sandbox.Home + "/new/dir",
		Files: []guest.File{{Path: sandbox.Home + "/new/dir/sub/file", Data: []byte("\x00" + odd), Mode: 0o600}},
	}, &output)
	if want := odd + "|" + odd + "|\x00" + odd + "-rw-------\n"; err != nil || output.String() != want {
		t.Errorf("output %q, error %v; want %q", &output, err, want)
	}
}

func spawnIsIdempotent(t *testing.T, m *Machine) {
	const script = "echo ran >> count"
	Must(t, m.Spawn(t.Context(), guest.Process{ID: "once", Argv: []string{"sh", "-c", script}}))
	out := m.Follow("once", script)
	ReadUntil(t, out, "")
	out.Close()
	m.Expect("cat count", "ran")
	if _, err := m.Attach(t.Context(), "once", 0); !errors.Is(err, guest.ErrNoProcess) {
		t.Errorf("Attach after the exit was acknowledged = %v, want ErrNoProcess", err)
	}
}

// reattachLosesNothing plays a server that keeps dying having stored only the
// first of the frames that it read.
func reattachLosesNothing(t *testing.T, m *Machine) {
	const lines = 300_000
	Must(t, m.Spawn(t.Context(), guest.Process{ID: "counter", Argv: []string{"seq", fmt.Sprint(lines)}}))
	var got, want bytes.Buffer
	for stored, deaths := uint64(0), 0; ; deaths++ {
		old := m.Link
		out, err := m.Connect().Attach(t.Context(), "counter", stored)
		Must(t, err)
		<-old.Done()
		frames, err := out.Next(t.Context())
		Must(t, err)
		if got.Write(frames[0].Data); frames[0].Kind == guest.Exit {
			break
		}
		if stored = frames[0].Seq; deaths == 12 {
			out, err = m.Attach(t.Context(), "counter", stored)
			Must(t, err)
			rest, _ := ReadUntil(t, out, "")
			got.WriteString(rest)
			break
		}
	}
	for i := range lines {
		fmt.Fprintln(&want, i+1)
	}
	if !bytes.Equal(got.Bytes(), want.Bytes()) {
		t.Errorf("got %d bytes that differ from the %d written", got.Len(), want.Len())
	}
}

func backpressure(t *testing.T, m *Machine) {
	const size = 40 << 20
	out := m.Follow("loud", fmt.Sprintf("head -c %d /dev/zero; touch finished", size))
	m.Sh("sleep 0.3; test ! -e finished")
	if text, code := ReadUntil(t, out, ""); len(text) != size || code != 0 {
		t.Errorf("read %d bytes and exit code %d, want %d and 0", len(text), code, size)
	}

	out = m.Follow("blocked", "yes")
	m.Sh("sleep 0.1")
	Must(t, m.Kill(t.Context(), "blocked"))
	if _, code := ReadUntil(t, out, ""); code != 137 {
		t.Errorf("exit code %d, want 137", code)
	}
}

func writes(t *testing.T, m *Machine) {
	large := strings.Repeat("x", 20<<20)
	m.Follow("reader", fmt.Sprintf("until test -e go; do sleep 0.01; done; head -c %d", len(large)+6))
	for _, w := range [][2]string{{"1", "one"}, {"2", large}, {"1", "again"}, {"3", "end"}} {
		Must(t, m.Write(t.Context(), "reader", w[0], []byte(w[1])))
	}
	out, err := m.Connect().Attach(t.Context(), "reader", 0)
	Must(t, err)
	defer out.Close()
	if !slices.Equal(out.Writes, []string{"1", "2", "3"}) {
		t.Errorf("Writes = %q", out.Writes)
	}
	m.Sh("touch go")
	if text, _ := ReadUntil(t, out, ""); text != "one"+large+"end" {
		t.Errorf("the process read %d bytes that are not the writes in order", len(text))
	}
	if err := m.Write(t.Context(), "unknown", "1", nil); !errors.Is(err, guest.ErrNoProcess) {
		t.Errorf("Write to an unknown process = %v, want ErrNoProcess", err)
	}
}

// untilGone waits for the process whose id is in a file to die, or fails.
func untilGone(file string) string {
	return `for i in $(seq 500); do grep -qs '^State:.[^Z]' /proc/$(cat ` + file + `)/status || exit 0; sleep 0.01; done; exit 1`
}

func killEndsTheTree(t *testing.T, m *Machine) {
	bystander := m.Follow("bystander", "cat")
	out := m.Follow("parent", `read go; (env -i setsid sh -c 'echo $$ > daemon; echo started; exec sleep 100' &); sleep 100`)
	Must(t, m.Write(t.Context(), "parent", "1", []byte("\n")))
	ReadUntil(t, out, "started")
	Must(t, m.Kill(t.Context(), "parent"))
	if _, code := ReadUntil(t, out, ""); code != 137 {
		t.Errorf("exit code %d, want 137", code)
	}
	m.Sh(untilGone("daemon"))
	Must(t, m.Kill(t.Context(), "unknown"))

	Must(t, m.Write(t.Context(), "bystander", "1", []byte("alive")))
	ReadUntil(t, bystander, "alive")
	Must(t, m.Forget(t.Context(), "bystander"))
	if _, err := bystander.Next(t.Context()); err == nil {
		if _, err = bystander.Next(t.Context()); err == nil {
			t.Error("a forgotten process still has output")
		}
	}
}

func serviceOutlivesItsCommand(t *testing.T, m *Machine) {
	m.Expect(`(until test -e go; do sleep 0.01; done; echo noise && touch survived) & echo started`, "started")
	m.Sh(`touch go; for i in $(seq 500); do test -e survived && exit; sleep 0.01; done; exit 1`)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func runIsCancelled(t *testing.T, m *Machine) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := m.Run(ctx, guest.Process{Argv: []string{"sh", "-c", "echo $$ > pid; echo started; exec sleep 100"}},
		writerFunc(func(p []byte) (int, error) {
			cancel()
			return io.Discard.Write(p)
		}))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("Run = %v, want the context's error", err)
	}
	m.Sh(untilGone("pid"))
}

func shellAdapter(t *testing.T, m *Machine) {
	Must(t, m.Spawn(t.Context(), guest.Process{ID: "shell", Argv: guest.ShellAdapter}))
	out, err := m.Attach(t.Context(), "shell", 0)
	Must(t, err)
	defer out.Close()
	send := func(method, params, until string) string {
		t.Helper()
		line := fmt.Sprintf(`{"jsonrpc":"2.0","id":"a","method":%q,"params":%s}`+"\n", method, params)
		Must(t, m.Write(t.Context(), "shell", "", []byte(line)))
		text, _ := ReadUntil(t, out, until)
		return text
	}
	prompt := func(script string) string {
		return fmt.Sprintf(`{"sessionId":"shell","prompt":[{"type":"text","text":%q}]}`, script)
	}
	send("initialize", "{}", `"resume"`)
	send("session/new", "{}", `"sessionId"`)
	send("session/other", "{}", "-32601")
	split := send("session/prompt", prompt(`sleep 100 & printf '\303'; sleep 0.05; printf '\251' >&2; exit 4`), `"exitCode":4`)
	if !strings.Contains(split, `"text":"é"`) {
		t.Errorf("a character split across writes arrived as %s", split)
	}
	send("session/prompt", prompt("#"+strings.Repeat("x", 300<<10)+"\nexit 5"), `"exitCode":5`)
	send("session/prompt", prompt("echo started; sleep 100"), "started")
	send("session/cancel", "{}", `"cancelled"`)
}
