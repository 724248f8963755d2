package conversation_test

import (
	"strings"
	"testing"
)

func TestASecretAcrossTheCutOfACheckScriptsOutputIsHidden(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		// The last 64 KiB begin five bytes into the secret.
		agent := w.Owner.ScriptedAgent(object{"check_script": `yes | head -c 300000; printf %s "$S"; yes | head -c 65522`})
		talk := w.Owner.Start(agent, "#say first", w.vaultWith("head-of-hidden-tail"))
		talk.Reply()
		kept := talk.Log("stdout")
		equal(t, len(kept), 1)
		equal(t, strings.TrimRight(kept[0].Data, "y\n"), "[REDACTED]")
	})
}

func TestACheckScriptEndsWithItsAgent(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		agent := w.Owner.ScriptedAgent(object{"check_script": "echo $$ > check.pid; sleep 600"})
		talk := w.Owner.Start(agent, "#shell echo $PPID > agent.pid")
		talk.AwaitStage("check/started")
		shell(talk, "until [ -s check.pid ]; do sleep 0.02; done; kill -9 $(cat agent.pid)")
		talk.Fails("The agent exited")
		shell(talk, "while kill -0 $(cat check.pid); do sleep 0.02; done").Has("data.timed_out", "false")
	})
}

func TestACheckScriptThatCouldNeverRunIsRefused(t *testing.T) {
	each(t, nil, func(t *testing.T, w *world) {
		longest := "#" + strings.Repeat("x", 120<<10-1)
		w.Owner.Start(w.Owner.ScriptedAgent(object{"check_script": longest}), "#say fine").Reply()
		w.Owner.Post("/api/agents", object{"name": "long", "runtime": "shell", "check_script": longest + "x"}).IsError(422, "validation_failed")
	})
}
